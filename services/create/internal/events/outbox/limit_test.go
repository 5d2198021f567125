package outbox

import (
	"testing"
	"time"
)

func TestSlotsFollowWhatTheStoreCanTake(t *testing.T) {
	l := limit{slots: firstSlots}
	for _, step := range []struct {
		name string
		// A write takes roundTrip, or if that is longer, perCall for each call under way.
		roundTrip, perCall time.Duration
		least, most        float64
	}{
		{"a quick store", 5 * time.Millisecond, 0, maxSlots, maxSlots},
		{"throttled to 500 writes a second", 5 * time.Millisecond, 2 * time.Millisecond, 10, 20},
		{"throttled to 50", 5 * time.Millisecond, 20 * time.Millisecond, minSlots, 2 * minSlots},
		{"distant, but not throttled", 150 * time.Millisecond, 0, maxSlots, maxSlots},
	} {
		for range 2000 {
			l.observe(max(step.roundTrip, time.Duration(l.slots)*step.perCall), true, int(l.slots))
		}
		if l.slots < step.least || l.slots > step.most {
			t.Errorf("%s: %.1f slots, want %v to %v", step.name, l.slots, step.least, step.most)
		}
	}
}

func TestSlotsDoNotGrowWhileTheyAreUnused(t *testing.T) {
	l := limit{slots: firstSlots}
	for range 1000 {
		l.observe(time.Millisecond, true, 1)
	}
	if l.slots != firstSlots {
		t.Errorf("%.1f slots, want %d", l.slots, firstSlots)
	}
}
