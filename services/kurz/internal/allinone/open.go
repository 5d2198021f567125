package allinone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kurz-links/kurz/services/internal/auth"
	"github.com/kurz-links/kurz/services/internal/backend"
	"github.com/kurz-links/kurz/services/internal/process"
	"github.com/kurz-links/kurz/services/internal/settings"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
	"github.com/kurz-links/kurz/services/internal/stream/local"
	"github.com/kurz-links/kurz/services/kurz/internal/datadir"
)

// backends is what --store and --stream chose.
type backends struct {
	stores    store.Stores
	region    string
	admin     auth.Verifier
	publisher stream.Publisher
	consumer  stream.Consumer
	// firstKey is the admin key if the embedded store has never been served, and otherwise empty.
	firstKey string
	// embedded is nil with any other store.
	embedded *embedded.DB
}

func open(ctx context.Context, p *process.Process) (*backends, error) {
	b := &backends{}
	if p.Settings.Store == settings.StoreEmbedded || p.Settings.Stream == settings.StreamLocal {
		unlock, err := datadir.Lock(p.Settings.DataDir)
		if err != nil {
			return nil, inDataDir(err)
		}
		p.OnStop(func(context.Context) error { return unlock() })
	}
	// Whatever can refuse the directory comes before anything that changes it.
	if p.Settings.Stream == settings.StreamLocal {
		if err := local.Verify(datadir.Clicks(p.Settings.DataDir)); err != nil {
			return nil, inDataDir(err)
		}
	}
	if err := b.openStores(ctx, p); err != nil {
		return nil, err
	}
	return b, b.openStream(ctx, p)
}

func (b *backends) openStores(ctx context.Context, p *process.Process) (err error) {
	s := p.Settings
	if s.Store == settings.StoreDynamoDB {
		b.stores, b.region, err = backend.DynamoDB(ctx, p)
		b.admin = backend.ProvisionedAdmin(s, b.stores.Control)
		return err
	}

	key := s.AdminKey
	if key == "" {
		if key, err = auth.ReadKeyFile(s.DataDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return inDataDir(err)
		}
	}
	db, err := openEmbedded(p)
	if err != nil {
		return inDataDir(err)
	}
	if key == "" {
		if key, err = auth.EnsureKeyFile(s.DataDir); err != nil {
			return inDataDir(err)
		}
	}
	if _, err := os.Stat(datadir.Greeted(s.DataDir)); errors.Is(err, fs.ErrNotExist) {
		b.firstKey = key
	}
	b.embedded = db
	b.stores, b.region, b.admin = db.Stores(), cmp.Or(s.Region, "local"), auth.Admin(auth.HashKey(key))
	return nil
}

func (b *backends) openStream(ctx context.Context, p *process.Process) (err error) {
	if p.Settings.Stream == settings.StreamKinesis {
		if b.consumer, err = backend.KinesisConsumer(ctx, p, b.stores.State); err != nil {
			return err
		}
		b.publisher, err = backend.KinesisPublisher(ctx, p)
		return err
	}

	log, err := local.Open(datadir.Clicks(p.Settings.DataDir), p.Log)
	if err != nil {
		return inDataDir(err)
	}
	b.publisher, b.consumer = log, log
	if b.embedded != nil {
		holding := &holdingPublisher{Publisher: log, checkRoom: b.embedded.CheckRoom, log: p.Log}
		p.Go("publish held clicks", holding.Run)
		b.publisher = holding
	}
	return nil
}

func inDataDir(err error) error { return fmt.Errorf("%s: %w", settings.Name("data-dir"), err) }
