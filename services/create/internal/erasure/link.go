package erasure

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// concurrentPurges is how many links are read or overwritten at once.
const concurrentPurges = 32

func linkJobPrefix(workspace string) string { return string(ofLink) + "/" + workspace + "/" }

func (s *Service) enqueueLink(ctx context.Context, actor string, l *link.Link) error {
	at := now()
	id := fmt.Sprintf("%s%.16x", linkJobPrefix(l.Workspace), sha256.Sum256([]byte(l.Slot().Key())))
	_, err := s.enqueue(ctx, id, job{Actor: actor, At: at, ChangedAt: at, Workspace: l.Workspace, Domain: l.Domain, Code: l.Code})
	return err
}

// PurgeLink erases l and returns its tombstone. Even after an error, the link may be purged later.
func (s *Service) PurgeLink(ctx context.Context, actor string, l *link.Link) (link.Link, error) {
	ctx = store.UseDiskReserve(ctx)
	if err := s.enqueueLink(ctx, actor, l); err != nil {
		return link.Link{}, err
	}
	tombstone, err := s.Links.Purge(ctx, actor, l.Workspace, l.Ref)
	if err != nil {
		return link.Link{}, err
	}
	purged := []link.Link{tombstone}
	var clicks sync.WaitGroup
	clicks.Go(func() {
		s.firstPass(ctx, firstClicksTimeout, func(ctx context.Context) error { return s.eraseClicks(ctx, l.Workspace, false, purged) })
	})
	s.firstPass(ctx, firstPassTimeout, func(ctx context.Context) error { return s.eraseTracesOfLinks(ctx, l.Workspace, purged) })
	clicks.Wait()
	return tombstone, nil
}

// CodesInProgress implements events.Purges.
func (s *Service) CodesInProgress(ctx context.Context, workspace string) (map[string]bool, error) {
	prefix, found := linkJobPrefix(workspace), map[string]bool{}
	for t, err := range s.jobs().After(ctx, prefix, linksPerPass) {
		if err != nil {
			return nil, fmt.Errorf("read the unfinished erasures: %w", err)
		}
		if !strings.HasPrefix(t.ID, prefix) {
			break
		}
		found[t.Value.Code] = !t.Value.Erased || found[t.Value.Code]
	}
	return found, nil
}

// RepeatIfPurged implements events.Purges.
func (s *Service) RepeatIfPurged(ctx context.Context, refs []link.Ref) error {
	for chunk := range slices.Chunk(refs, linksPerPass) {
		purged, err := s.Links.PurgedAmong(ctx, chunk)
		for i := range purged {
			err = cmp.Or(err, s.enqueueLink(store.UseDiskReserve(ctx), purged[i].LastWrite.Actor, &purged[i]))
		}
		if err != nil {
			return fmt.Errorf("check for purged links: %w", err)
		}
	}
	return nil
}

// tombstones purges the jobs' links, in case their calls did not get that far. It drops the job of a link that does
// not exist, which a restored backup can hold.
func (s *Service) tombstones(ctx context.Context, tasks []*task) ([]link.Link, error) {
	purged := make([]link.Link, len(tasks))
	var writes errgroup.Group
	writes.SetLimit(concurrentPurges)
	for i, t := range tasks {
		writes.Go(func() (err error) {
			j := &t.Value
			purged[i], err = s.Links.Purge(ctx, j.Actor, j.Workspace, j.ref())
			if errors.Is(err, links.ErrNothingToPurge) {
				return s.remove(ctx, t)
			}
			if purged[i].PurgedAt.After(j.ChangedAt) {
				j.ChangedAt = purged[i].PurgedAt
			}
			return err
		})
	}
	err := writes.Wait()
	return slices.DeleteFunc(purged, func(l link.Link) bool { return !l.Purged() }), err
}

func (s *Service) passOverLinks(ctx context.Context, tasks []*task) error {
	purged, err := s.tombstones(ctx, tasks)
	return errors.Join(err, s.eraseTracesOfLinks(ctx, tasks[0].Value.Workspace, purged))
}

func (s *Service) eraseTracesOfLinks(ctx context.Context, workspace string, purged []link.Link) error {
	return errors.Join(s.Reports.EraseLinks(ctx, workspace, purged), s.Events.EraseLinks(ctx, workspace, purged))
}

// endLinks has the steps that need another server, so that its outage does not make the passes repeat.
func (s *Service) endLinks(ctx context.Context, tasks []*task) error {
	purged, err := s.tombstones(ctx, tasks)
	if err != nil {
		return err
	}
	return errors.Join(s.OverwriteCache(ctx, purged), s.eraseClicks(ctx, tasks[0].Value.Workspace, false, purged))
}
