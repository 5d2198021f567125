package links

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// TakenByDeletedError is store.ErrTaken for an alias that a deleted link of the caller's workspace holds.
type TakenByDeletedError struct {
	// Holder is the deleted link. Its code may differ from the alias in letter case.
	Holder             link.Ref
	Purged, Restorable bool
}

func (e *TakenByDeletedError) Error() string { return "alias is taken by a deleted link" }

func (e *TakenByDeletedError) Unwrap() error { return store.ErrTaken }

// TakenOnDefaultError is store.ErrTaken for an alias that went to the workspace's own default domain.
type TakenOnDefaultError struct{ Host string }

func (e *TakenOnDefaultError) Error() string { return "alias is taken on " + e.Host }

func (e *TakenOnDefaultError) Unwrap() error { return store.ErrTaken }

// explainTaken turns store.ErrTaken into a TakenByDeletedError, if that tells the caller nothing that it could not
// read, or else into a TakenOnDefaultError where that applies. It returns any other error as it is.
func (s *Service) explainTaken(ctx context.Context, caller auth.Caller, workspace control.Workspace, d Draft, refusal error) error {
	if !errors.Is(refusal, store.ErrTaken) || d.Alias == "" {
		return refusal
	}
	if d.Domain == "" && workspace.DefaultDomain != "" {
		refusal = &TakenOnDefaultError{Host: workspace.DefaultDomain}
	}
	if !caller.Has(auth.LinksRead) {
		return refusal
	}
	domain, err := s.domainOfDraft(ctx, workspace, d)
	ref, ok := link.ParseRef(domain, d.Alias)
	if err != nil || !ok {
		return refusal
	}
	// An alias always asks for the head slot, so that is where its rival is, even if that is a generated code.
	holder, err := s.Links.Get(ctx, ref.HeadSlot(), store.Strong)
	if err != nil || holder.Workspace != caller.Workspace || !holder.Deleted() {
		return refusal
	}
	return &TakenByDeletedError{
		Holder: holder.Ref, Purged: holder.Purged(),
		Restorable: !holder.Purged() && s.Now().Sub(holder.DeletedAt) <= link.RestoreWindow,
	}
}

// explainTakenRows is explainTaken for the rows of a batch.
func (s *Service) explainTakenRows(ctx context.Context, caller auth.Caller, workspace control.Workspace, rows []Row) {
	var reads errgroup.Group
	reads.SetLimit(batchWorkers)
	for i := range rows {
		if row := &rows[i]; errors.Is(row.Err, store.ErrTaken) {
			reads.Go(func() error {
				row.Err = s.explainTaken(ctx, caller, workspace, row.Draft, row.Err)
				return nil
			})
		}
	}
	_ = reads.Wait() // None of them fails.
}
