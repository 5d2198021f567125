package analytics

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kurz-links/kurz/services/analytics/internal/window"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

var errAllTimeWithWindow = rpc.Invalid("all_time", "can't be combined with from or to")

// windowRequest is a request for a series.
type windowRequest interface {
	GetFrom() *timestamppb.Timestamp
	GetTo() *timestamppb.Timestamp
	GetInterval() string
	GetTimeZone() string
	GetAllTime() bool
	GetComparePrevious() bool
}

// statsWindow is the window of a reply's series. If allTime is set, the rest of the reply covers all
// time instead.
type statsWindow struct {
	window.Window

	allTime bool
	// fromFirstClick means that the series must be widened to start at the first click, once that is known.
	fromFirstClick bool
}

func (w statsWindow) query() clickstats.Query {
	q := clickstats.Query{Span: w.Span, AllTime: w.allTime}
	if w.fromFirstClick {
		q.From = 0
	}
	return q
}

func windowOf(req windowRequest, now time.Time) (statsWindow, error) {
	from, err := rpc.Time("from", req.GetFrom())
	if err != nil {
		return statsWindow{}, err
	}
	to, err := rpc.Time("to", req.GetTo())
	if err != nil {
		return statsWindow{}, err
	}
	unbounded := req.GetFrom() == nil && req.GetTo() == nil
	if req.GetAllTime() {
		if !unbounded {
			return statsWindow{}, errAllTimeWithWindow
		}
		if req.GetComparePrevious() {
			return statsWindow{}, rpc.Invalid("compare_previous", "all time has no period before it; give from and to instead of all_time")
		}
		from = now
	}
	w, err := window.New(window.Request{From: from, To: to, Interval: req.GetInterval(), Zone: req.GetTimeZone()}, now)
	if err != nil {
		return statsWindow{}, invalidWindow(err)
	}
	return statsWindow{Window: w, allTime: unbounded && !req.GetComparePrevious(), fromFirstClick: req.GetAllTime()}, nil
}

// startAt widens a series that must start at the first click. buckets are in order.
func (w statsWindow) startAt(buckets []clickstats.Bucket) (statsWindow, error) {
	if !w.fromFirstClick {
		return w, nil
	}
	first := w.From
	if len(buckets) > 0 {
		first = buckets[0].Start
	}
	widened, err := w.Since(first)
	if err != nil {
		return w, invalidWindow(err)
	}
	return statsWindow{Window: widened, allTime: true}, nil
}

// invalidWindow converts an error of package window, which starts with the field at fault, to a status.
func invalidWindow(err error) error {
	field, problem, _ := strings.Cut(err.Error(), ": ")
	return rpc.Invalid(field, problem)
}
