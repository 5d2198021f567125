package scheduledbackup

import (
	"context"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	leaseCollection = "backup-schedule"
	leaseID         = "lease"
	leaseTerm       = time.Minute
)

// withLease runs work, or returns store.ErrLeaseHeld if another instance is making the backup.
func withLease(ctx context.Context, state store.Documents, work func(context.Context) error) error {
	if state == nil {
		return work(ctx)
	}
	return store.Lease{Docs: state, Collection: leaseCollection, ID: leaseID, Term: leaseTerm}.Do(ctx, work)
}
