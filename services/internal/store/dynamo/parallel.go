package dynamo

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/base/panics"
)

// inParallel calls do for 0 to n-1, up to limit at a time. The first error cancels the other calls, and is returned.
func inParallel(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(limit)
	for i := range n {
		g.Go(panics.Guard(func() error { return do(ctx, i) }))
	}
	return g.Wait()
}
