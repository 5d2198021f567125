package links

import (
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

var (
	// ErrPurged refuses any change to a purged link.
	ErrPurged = errors.New("link is purged")
	// ErrNothingToPurge means that the workspace has no such link. store.ErrNotFound could also mean that the
	// workspace is being erased.
	ErrNothingToPurge = errors.New("the workspace has no such link")
)

// Purge replaces a workspace's link with a tombstone that has only its code, and returns that. Purging a purged link
// changes nothing. Package erasure removes what is kept about the link elsewhere.
func (s *Service) Purge(ctx context.Context, actor, workspace string, ref link.Ref) (link.Link, error) {
	find := func() (link.Link, error) {
		l, err := store.Find(ctx, s.Links, ref, store.Strong)
		if errors.Is(err, store.ErrNotFound) || err == nil && l.Workspace != workspace {
			return l, ErrNothingToPurge
		}
		return l, err
	}
	l, err := s.changeFound(ctx, actor, find, func(l *link.Link, now time.Time) (bool, error) {
		if l.Purged() {
			return false, nil
		}
		l.Purge(now)
		return true, nil
	})
	if err != nil {
		return link.Link{}, err
	}
	return l, s.Counters.Remove(ctx, clickCounterName(ref))
}

// PurgeWithWorkspace purges a listed link of a workspace that is being erased. It leaves the quota alone.
func (s *Service) PurgeWithWorkspace(ctx context.Context, l link.Link) error {
	// The counter goes first, because nothing lists the link afterwards. An edit may have removed its limit.
	if l.MaxClicks > 0 || l.Edited() {
		if err := s.Counters.Remove(ctx, clickCounterName(l.Ref)); err != nil {
			return err
		}
	}
	for !l.Purged() {
		l.Purge(link.TruncateTime(s.Now()))
		l.Version++
		l.LastWrite = link.Write{Token: link.NewToken(), Region: s.Region}
		err := s.Links.Replace(ctx, l)
		if errors.Is(err, store.ErrConflict) {
			l, err = s.Links.Get(ctx, l.Slot(), store.Strong)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetQuota removes the count of an erased workspace's links.
func (s *Service) ForgetQuota(ctx context.Context, workspace string) error {
	return s.Counters.Remove(ctx, quotaCounterName(workspace))
}

// PurgedAmong returns the tombstones of those links that are purged. Each ref must be spelt as its link is.
func (s *Service) PurgedAmong(ctx context.Context, refs []link.Ref) (purged []link.Link, err error) {
	for _, slotOf := range []func(link.Ref) link.Slot{link.Ref.HeadSlot, link.Ref.SiblingSlot} {
		slots := make([]link.Slot, len(refs))
		for i, ref := range refs {
			slots[i] = slotOf(ref)
		}
		held, err := s.getReadable(ctx, slots)
		if err != nil {
			return nil, err
		}
		var elsewhere []link.Ref
		for i, ref := range refs {
			if l := held[slots[i]]; l != nil && l.Ref != ref {
				elsewhere = append(elsewhere, ref)
			} else if l != nil && l.Purged() {
				purged = append(purged, *l)
			}
		}
		if refs = elsewhere; len(refs) == 0 {
			break
		}
	}
	return purged, nil
}

// getReadable is GetMany without the links that this release can't decode.
func (s *Service) getReadable(ctx context.Context, slots []link.Slot) (map[link.Slot]*link.Link, error) {
	unreadable := func(err error) bool { return errors.Is(err, envelope.ErrDamaged) || errors.Is(err, envelope.ErrNewer) }
	held, err := s.Links.GetMany(ctx, slots)
	if !unreadable(err) {
		return held, err
	}
	held = map[link.Slot]*link.Link{}
	for _, slot := range slots {
		if l, err := s.Links.Get(ctx, slot, store.Strong); err == nil {
			held[slot] = &l
		} else if !unreadable(err) && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return held, nil
}
