package dynamo

import (
	"context"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

// eagerCompactor compacts with a clock that is ahead, so that every complete batch counts as settled.
type eagerCompactor struct{ counters }

func (e eagerCompactor) ahead() counters {
	ahead := e.counters
	ahead.now = func() time.Time { return e.now().Add(settleTime) }
	return ahead
}

func (e eagerCompactor) Compact(ctx context.Context, subject store.Subject, before clickstats.Minute) error {
	return e.ahead().Compact(ctx, subject, before)
}

func (e eagerCompactor) EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error {
	return e.ahead().EraseLinks(ctx, workspace, refs)
}

func TestConformance(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		open := func(t *testing.T) store.Stores {
			stores := s.open(t).Stores
			stores.Counters = eagerCompactor{stores.Counters.(counters)}
			return stores
		}
		t.Run("Links", func(t *testing.T) { storetest.Links(t, open) })
		t.Run("Filters", func(t *testing.T) { storetest.Filters(t, open) })
		t.Run("Documents", func(t *testing.T) { storetest.Documents(t, open) })
		t.Run("Counters", func(t *testing.T) { storetest.Counters(t, open) })
		t.Run("Compaction", func(t *testing.T) { storetest.Compaction(t, open) })
	})
}
