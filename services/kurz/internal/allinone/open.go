package allinone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/server/settings"
	"github.com/kurz-links/kurz/services/internal/server/wiring"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
	"github.com/kurz-links/kurz/services/internal/stream/local"
	"github.com/kurz-links/kurz/services/kurz/internal/cli"
)

// backends is the open store and stream, and the admin key that goes with them.
type backends struct {
	store     *wiring.Store
	publisher stream.Publisher
	consumer  stream.Consumer
	admin     *secrets.AdminKey
	// firstKey is the admin key on the first start with an embedded store, and otherwise empty.
	firstKey string
	// newStore is set on the start that creates an embedded store.
	newStore bool
}

func openBackends(ctx context.Context, s *wiring.Server) (b backends, err error) {
	if err := lockAndCheckDataDir(s); err != nil {
		return b, wiring.InDataDir(err)
	}
	b.newStore = s.Settings.Store == settings.StoreEmbedded && datadir.IsNew(s.Settings.DataDir)
	if b.newStore && s.Settings.Archive == "" {
		if err := datadir.CreateArchive(s.Settings.DataDir); err != nil {
			return b, wiring.InDataDir(err)
		}
	}
	b.store, err = s.OpenStore(ctx)
	if _, damaged := errors.AsType[*embedded.DamageError](err); damaged {
		err = cli.WithExitCode(cli.ExitDamage, fmt.Errorf("%w\nRestore a backup into a new directory with `kurz restore`. "+
			"To back up everything that can still be read, run `kurz check --data-dir %s --salvage FILE`", err, shellWord(s.Settings.DataDir)))
	}
	if err != nil {
		return b, err
	}
	if err := b.loadAdminKey(ctx, s); err != nil {
		return b, wiring.InDataDir(err)
	}
	clicks, err := s.OpenStream(ctx, b.store)
	if err != nil {
		return b, err
	}
	b.consumer = clicks.Consumer()
	b.publisher, err = clicks.Publisher()
	return b, err
}

// lockAndCheckDataDir locks the data directory, and checks the files that the store does not check
// itself. It runs before the store is opened, so that a failed check changes no file.
func lockAndCheckDataDir(s *wiring.Server) error {
	dir := s.Settings.DataDir
	localStore, localStream := s.Settings.Store == settings.StoreEmbedded, s.Settings.Stream == settings.StreamLocal
	if !localStore && !localStream {
		return nil
	}
	unlock, err := datadir.Lock(dir)
	if err != nil {
		return err
	}
	s.OnStop(func(context.Context) error { return unlock() })
	if localStream {
		if err := local.Verify(datadir.Clicks(dir)); err != nil {
			return err
		}
	}
	if localStore && s.Settings.AdminKey == "" {
		if _, err := auth.ReadKeyFile(dir); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (b *backends) loadAdminKey(ctx context.Context, s *wiring.Server) (err error) {
	if s.Settings.Store != settings.StoreEmbedded {
		b.admin = s.ProvisionedAdmin(b.store.Control)
		return nil
	}
	key, keyDir := s.Settings.AdminKey, ""
	if key == "" {
		keyDir = s.Settings.DataDir
		if key, err = auth.EnsureKeyFile(keyDir); err != nil {
			return err
		}
	}
	replaced, err := secrets.New(b.store.Control).WasReplaced(ctx, auth.HashKey(key))
	if err != nil {
		return err
	}
	// A crash during a rotation, or a copy of an old file, leaves a key in the file that no longer works.
	if replaced && keyDir != "" {
		key, replaced = auth.NewKey(), false
		if err := auth.WriteKeyFile(keyDir, key); err != nil {
			return err
		}
		s.Log.WarnContext(ctx, "the key file had an admin key that has been replaced, so it now has a new one", "file", auth.KeyFile(keyDir))
	}
	if _, err := os.Stat(datadir.FirstRunMarker(s.Settings.DataDir)); errors.Is(err, fs.ErrNotExist) && !replaced {
		b.firstKey = key
	}
	b.admin = secrets.NewAdminKey(b.store.Control, key, keyDir)
	return nil
}
