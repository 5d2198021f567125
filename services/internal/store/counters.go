package store

import (
	"context"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Counters stores click counts, visitors and breakdowns, separately from the links.
type Counters interface {
	// Apply adds one batch from a shard of the click stream to the counts of its links, workspaces, campaigns
	// and domains, exactly once. It neither changes the batch nor keeps a reference to it.
	//
	// The positions of a shard must increase in byte order, and the caller may apply the shard's next batch
	// only after Apply has returned nil for this one. An error can leave the batch partly applied, so the
	// caller must then retry with the same batch. Applying any earlier batch again changes nothing, even
	// concurrently or after Compact.
	Apply(ctx context.Context, shard, position string, batch *clickstats.Batch) error

	// Read answers a query with the sums over all shards. A subject without clicks is not an error.
	//
	// A back end may keep a domain's clicks in the workspace's parts, which Compact and the erasures of the
	// workspace then cover. The report of a domain says if it lacks clicks that an earlier release counted.
	Read(ctx context.Context, subject Subject, q clickstats.Query) (*clickstats.Report, error)

	// ReadLinks answers a query about several links. It reads a link that is listed twice as two links.
	ReadLinks(ctx context.Context, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error)

	// Totals returns the all-time counts of each link, in the order of refs. A link may be listed twice.
	Totals(ctx context.Context, refs []link.Ref) ([]clickstats.Counts, error)

	// Compact merges a subject's minutes into quarter-hours and its hours into days, up to the whole hour
	// given as before. It may leave recently written data for a later call. It never changes a sum over whole
	// quarter-hours: not for a concurrent reader, not after a failure, and not when clicks arrive late.
	Compact(ctx context.Context, subject Subject, before clickstats.Minute) error

	// EraseLinks deletes the counts of links, which belong to workspace, and takes them out of the counts of the
	// workspace and its groups. Afterwards those name none of the links, and no referrer, variant or campaign
	// that only they had. The links' clicks are subtracted where the back end can do that exactly, and otherwise
	// stay without a name. Other links' counts never change.
	//
	// After an error the caller must repeat the call, which is always safe. The batches that were applied in
	// full are still recognised, but the caller must leave the links out of all others, including one that it
	// retries. If such a batch was being applied during the call, the caller must repeat the call.
	EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error

	// EraseWorkspace is like EraseLinks, but deletes all counts of the workspace and its groups.
	EraseWorkspace(ctx context.Context, workspace string, refs []link.Ref) error
}
