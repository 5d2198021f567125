package misses

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	collection = "misses"

	week = 7 * 24 * time.Hour
	// keptWeeks includes the current one.
	keptWeeks = 5
	// removalPage is small, because a page may end in documents that are to stay.
	removalPage = 4
)

// weeks stores a document for each week and domain, which holds an encoded tally. Its id is the date of the
// week's Monday, the workspace and the domain, joined by slashes.
type weeks struct{ state store.Documents }

// Since returns the time from which visits are kept, which is the start of a Monday in UTC.
func Since(now time.Time) time.Time {
	// Truncate counts from the zero time, which is a Monday.
	return now.UTC().Truncate(week).Add(-(keptWeeks - 1) * week)
}

// keptMondays returns the weeks that are kept, oldest first, as the ids name them.
func keptMondays(now time.Time) (mondays [keptWeeks]string) {
	for i := range mondays {
		mondays[i] = Since(now).AddDate(0, 0, 7*i).Format(time.DateOnly)
	}
	return mondays
}

func workspacePrefix(monday, workspace string) string { return monday + "/" + workspace + "/" }

func documentID(monday string, d pathtally.Domain) string {
	return workspacePrefix(monday, d.Workspace) + d.Name
}

// load returns an empty tally if the document is missing or its body is damaged.
func (w weeks) load(ctx context.Context, id string) (*pathtally.Tally, link.Token, error) {
	d, err := w.state.Get(ctx, collection, id)
	if errors.Is(err, store.ErrNotFound) {
		return new(pathtally.Tally), link.Token{}, nil
	}
	if err != nil {
		return nil, link.Token{}, err
	}
	tally, err := pathtally.Decode(d.Body)
	if errors.Is(err, envelope.ErrDamaged) {
		return new(pathtally.Tally), d.Token, nil
	}
	return tally, d.Token, err
}

// sum returns a domain's visits in all kept weeks.
func (w weeks) sum(ctx context.Context, d pathtally.Domain, now time.Time) (*pathtally.Tally, error) {
	sum := new(pathtally.Tally)
	for _, monday := range keptMondays(now) {
		tally, _, err := w.load(ctx, documentID(monday, d))
		if err != nil {
			return nil, fmt.Errorf("read the unknown paths: %w", err)
		}
		sum.Merge(tally)
	}
	return sum, nil
}

// add adds visits to the current week, and returns how many bytes it tried to write.
func (w weeks) add(ctx context.Context, d pathtally.Domain, visits *pathtally.Tally, now time.Time) (written int, err error) {
	id := documentID(keptMondays(now)[keptWeeks-1], d)
	for {
		tally, old, err := w.load(ctx, id)
		if err != nil {
			return written, err
		}
		tally.Merge(visits)
		body := tally.Encode()
		written += max(len(body), minWrite)
		err = w.state.CompareAndSwap(ctx, old, store.Document{Collection: collection, ID: id, Token: link.NewToken(), Body: body})
		if !errors.Is(err, store.ErrConflict) {
			return written, err
		}
	}
}

// expire removes the weeks that are no longer kept.
func (w weeks) expire(ctx context.Context, now time.Time) error {
	oldest := keptMondays(now)[0]
	return w.removeWhile(ctx, "", func(id string) bool { return id < oldest })
}

// erase removes all that is stored for a workspace's domains.
func (w weeks) erase(ctx context.Context, workspace string, now time.Time) error {
	if err := w.expire(ctx, now); err != nil {
		return err
	}
	for _, monday := range keptMondays(now) {
		prefix := workspacePrefix(monday, workspace)
		if err := w.removeWhile(ctx, prefix, func(id string) bool { return strings.HasPrefix(id, prefix) }); err != nil {
			return err
		}
	}
	return nil
}

// removeWhile removes the documents that follow an id, up to the first that is not unwanted.
func (w weeks) removeWhile(ctx context.Context, after string, unwanted func(id string) bool) error {
	for {
		page, err := w.state.Range(ctx, collection, after, removalPage)
		if err != nil || len(page.Documents) == 0 {
			return err
		}
		for _, d := range page.Documents {
			if !unwanted(d.ID) {
				return nil
			}
			// After a conflict, the next page has the document again.
			if err := w.state.Delete(ctx, collection, d.ID, d.Token); err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
}
