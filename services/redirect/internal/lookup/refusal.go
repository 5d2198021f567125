package lookup

import (
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/store"
)

var (
	// ErrBarred means that only the store could tell, and that the asker may not use it.
	ErrBarred = errors.New("the link is in no cache")
	// ErrUnconfirmed means that a replica has no such link, and that there is no budget to make sure.
	ErrUnconfirmed = store.Unavailable("too many misses are being confirmed")

	errBusy    = store.Unavailable("too many reads of the store are under way")
	errCrowded = store.Unavailable("too many requests wait for the store")
	errSlow    = store.Unavailable("the store is slow to answer")
)

const (
	// confirmsPerSlot is how many misses a second may be confirmed, for each of the store's slots.
	confirmsPerSlot = 4
	minConfirms     = 400
	// strainLasts is for how long a spent budget is remembered.
	strainLasts = 5 * time.Second
)

// confirmations is the budget for the consistent reads that make sure of a miss. Scanners cause
// nearly all of them, so they get half of the store's slots at most.
type confirmations struct {
	rate  *rate.Limiter
	slots *gate
}

func newConfirmations(storeSlots int) confirmations {
	perSecond := max(confirmsPerSlot*storeSlots, minConfirms)
	return confirmations{rate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond), slots: newGate(max(storeSlots/2, 1))}
}

// Pressed reports whether the store's slots are nearly used up.
func (c *Cache) Pressed() bool { return c.reads.nearlyFull() }

// Strained reports whether misses have lately used up their budget.
func (c *Cache) Strained(now time.Time) bool { return int64(c.clock(now)) < c.strainedUntil.Load() }
