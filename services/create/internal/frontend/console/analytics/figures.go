package analytics

import (
	"cmp"
	"fmt"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// Figures is what the template "figures" shows of some stats: the notes, the totals, the chart and the breakdowns.
type Figures struct {
	Stats      *kurzv1.Stats
	Clock      web.Clock
	Totals     []total
	Chart      chart
	Breakdowns []breakdown
	// View is nil on a page that must not link into the console.
	View *View
	// Live is the address of the live feed, or empty for none.
	Live string
}

type total struct {
	ID, Label string
	Value     int64
	// Change compares Value with Before. It is empty unless the stats have the period before.
	Change string
	Before int64
}

// NewFigures returns figures without links or a live feed, in the clock's zone.
func NewFigures(stats *kurzv1.Stats, clock web.Clock) *Figures { return newFigures(stats, clock, nil) }

func newFigures(stats *kurzv1.Stats, clock web.Clock, view *View) *Figures {
	name := "Clicks"
	if view != nil && len(stats.GetComparedCampaigns()) > 0 {
		name = cmp.Or(view.Links.Label(), "All links")
	}
	f := &Figures{
		Stats: stats, Clock: clock, View: view,
		Chart: drawChart(stats, name, clock.Now.Location()), Breakdowns: breakdownsOf(stats, view),
	}
	f.addTotal("clicks", "Clicks", (*kurzv1.Stats).GetClicks)
	f.addTotal("visitors", "Visitors", (*kurzv1.Stats).GetVisitors)
	f.addTotal("bots", "Bots", (*kurzv1.Stats).GetBotClicks)
	return f
}

func (f *Figures) addTotal(id, label string, value func(*kurzv1.Stats) int64) {
	t := total{ID: id, Label: label, Value: value(f.Stats)}
	if before := f.Stats.GetPrevious(); before != nil {
		t.Before = value(before)
		t.Change = change(t.Before, t.Value)
	}
	f.Totals = append(f.Totals, t)
}

// change returns the words that go before the earlier value, such as "Up 20% from".
func change(before, now int64) string {
	direction, difference := "Up", now-before
	switch {
	case difference == 0:
		return "Unchanged from"
	case before == 0:
		return "Up from"
	case difference < 0:
		direction, difference = "Down", -difference
	}
	return fmt.Sprintf("%s %s from", direction, wholePercent(difference, before))
}

// wholePercent never rounds a part that is above zero down to it.
func wholePercent(part, whole int64) string {
	text := fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
	if text == "0%" && part > 0 {
		return "<1%"
	}
	return text
}

// AllTime reports whether the totals and the breakdowns cover all time.
func (f *Figures) AllTime() bool { return f.Stats.GetBreakdownsFrom() == nil }

// Wider reports whether the breakdowns cover a longer period than the chart.
func (f *Figures) Wider() bool {
	from, to := f.Stats.GetBreakdownsFrom(), f.Stats.GetBreakdownsTo()
	return from != nil && (from.AsTime().Before(f.Stats.GetFrom().AsTime()) || to.AsTime().After(f.Stats.GetTo().AsTime()))
}
