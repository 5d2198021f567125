package links

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// handOnTime is how long a call goes on starting writes.
	handOnTime     = 3 * time.Second
	handOnPageSize = 128
	handOnWriters  = 16
	// A token is one of these, followed by a page token of the live links or of the bin.
	handOnLive = "h"
	handOnBin  = "b"
)

// HandOn gives one person's links to another member, for about handOnTime. It returns how many it changed, and
// the token with which to go on, which is empty at the end. It is safe to repeat, also after an error.
// The links in the bin come last.
func (s *Service) HandOn(ctx context.Context, caller auth.Caller, from, to, token string) (changed int64, next string, err error) {
	if err := s.checkHandOn(ctx, caller, from, to); err != nil {
		return 0, "", err
	}
	deadline := s.Now().Add(handOnTime)
	for {
		list, f := handOnLive, Filter{OwnerID: from}
		if strings.HasPrefix(token, handOnBin) {
			list, f.State = handOnBin, link.Deleted
		}
		pageToken := strings.TrimPrefix(token, list)
		page, nextPage, err := s.List(ctx, caller, f, handOnPageSize, pageToken)
		if list == handOnBin && errors.Is(err, store.ErrIndexing) {
			return changed, "", nil // A member must be removable even while a large store's bin can't be listed.
		}
		if err != nil {
			return changed, "", err
		}
		n, whole, err := s.handOnPage(ctx, caller, page, from, to, deadline)
		changed += n
		switch {
		case err != nil:
			return changed, "", err
		case !whole:
			// The next call reads this page again. The links that were changed no longer match then.
			token = list + pageToken
		case nextPage != "":
			token = list + nextPage
		case list == handOnLive:
			token = handOnBin
		default:
			return changed, "", nil
		}
		if !s.Now().Before(deadline) {
			return changed, token, nil
		}
	}
}

func (s *Service) checkHandOn(ctx context.Context, caller auth.Caller, from, to string) error {
	if caller.OwnLinksOnly() {
		return errOwnerFixed
	}
	if from == to {
		return &FieldError{"to_owner_id", "is the same as from_owner_id; choose another member"}
	}
	if err := s.checkMember(ctx, "to_owner_id", caller.Workspace, to); err != nil {
		return err
	}
	// A mistyped id would otherwise look like a person without links.
	giver, err := s.People.Actor(ctx, from)
	if err == nil && giver.UserID != from {
		return &FieldError{"from_owner_id", fmt.Sprintf("%q is not the id of a person", from)}
	}
	return err
}

// handOnPage changes only the owner, and only of the links that from still owns. So it undoes no concurrent edit.
// It stops at the deadline, but not before it has made some progress, and reports whether it did the whole page.
func (s *Service) handOnPage(ctx context.Context, caller auth.Caller, page []link.Link, from, to string, deadline time.Time) (int64, bool, error) {
	var (
		changed atomic.Int64
		writes  errgroup.Group
	)
	writes.SetLimit(handOnWriters)
	whole := true
	for i := range page {
		if i >= handOnWriters && !s.Now().Before(deadline) {
			whole = false
			break
		}
		writes.Go(panics.Guard(func() error {
			var theirs bool
			find := func() (link.Link, error) { return s.Links.Get(ctx, page[i].Slot(), store.Strong) }
			_, err := s.changeFound(ctx, caller.Actor(), find, func(l *link.Link, _ time.Time) (bool, error) {
				theirs = l.OwnerID == from
				if theirs {
					l.OwnerID = to
				}
				return theirs, nil
			})
			if err == nil && theirs {
				changed.Add(1)
			}
			return err
		}))
	}
	err := writes.Wait()
	return changed.Load(), whole, err
}
