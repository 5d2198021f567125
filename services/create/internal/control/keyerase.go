package control

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/store"
)

// keyShards is how many collections hold the records of keys.
const keyShards = 256

// EraseKeysOfWorkspace removes all keys of a workspace, the revoked and the personal ones too.
func (s *Service) EraseKeysOfWorkspace(ctx context.Context, workspace string) error {
	err := s.eraseKeys(ctx, func(k key) bool { return k.Workspace == workspace }, func(e store.Entry[keyRecord]) error {
		return s.keys.records(e.ID).Remove(ctx, e.ID)
	})
	if err != nil {
		return err
	}
	return s.keys.lists().RemoveIf(ctx, func(list store.Entry[[]key]) (bool, error) {
		return list.ID == workspace || strings.HasPrefix(list.ID, workspace+"/"), nil
	})
}

// EraseKeysOfPerson revokes all of a person's keys, and erases their names. Their records stay, so that the audit log
// still shows whose key made a change.
func (s *Service) EraseKeysOfPerson(ctx context.Context, userID string) error {
	err := s.eraseKeys(ctx, func(k key) bool { return k.User == userID }, func(e store.Entry[keyRecord]) (err error) {
		if k := e.Value.Key; e.Value.Hash != nil {
			e.Value = keyRecord{Key: key{ID: k.ID, Workspace: k.Workspace, User: k.User, RevokedAt: time.Now().UTC()}}
			_, err = s.keys.records(e.ID).Save(ctx, e)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.keys.lists().RemoveIf(ctx, func(list store.Entry[[]key]) (bool, error) { return strings.Contains(list.ID, "/"+userID+"/"), nil })
}

// eraseKeys forgets the last use of each chosen key, and calls erase for it. It reads all records, because no list
// has the revoked keys.
func (s *Service) eraseKeys(ctx context.Context, chosen func(key) bool, erase func(store.Entry[keyRecord]) error) error {
	var shards errgroup.Group
	shards.SetLimit(concurrentReads)
	for shard := range keyShards {
		shards.Go(func() error {
			for e, err := range s.keys.records(fmt.Sprintf("%s%02x", keyIDPrefix, shard)).All(ctx) {
				if err == nil && chosen(e.Value.Key) {
					if err = s.options.LastUse.Forget(ctx, e.ID); err == nil {
						err = erase(e)
					}
				}
				if err != nil {
					return fmt.Errorf("erase keys: %w", err)
				}
			}
			return nil
		})
	}
	return shards.Wait()
}
