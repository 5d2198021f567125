package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/e2e/cmd/bench/internal/load"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

// fillBatch is larger than the API allows, because a larger commit costs less for each link.
const fillBatch = 10_000

// Only the oldest link of a set that fillStore writes has this word and this tag.
const (
	oldestWord = "marzipan"
	oldestTag  = "heirloom"
)

// fillStore writes links directly to a data directory's store, and puts their codes in codes. They
// get the same records and indexes as links created through the API, but no audit rows.
func fillStore(ctx context.Context, dataDir string, codes []byte) error {
	db, err := embedded.Open(filepath.Join(dataDir, "store"), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	stores, n := db.Stores(), len(codes)/load.CodeSize
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		following, stop := context.WithCancel(ctx)
		defer stop()
		left := n
		return stores.Changes.Follow(following, "bench", func(_ context.Context, d store.ChangeBatch) error {
			left -= len(d.Changes)
			if left <= 0 {
				stop()
			}
			return nil
		})
	})
	group.Go(func() error {
		return inParallel(ctx, 2, (n+fillBatch-1)/fillBatch, func(ctx context.Context, batch int) error {
			first := batch * fillBatch
			return insertLinks(ctx, stores.Links, first, codes[first*load.CodeSize:min(first+fillBatch, n)*load.CodeSize])
		})
	})
	return errors.Join(group.Wait(), db.Close())
}

func insertLinks(ctx context.Context, links store.Links, first int, codes []byte) error {
	batch := make([]link.Link, len(codes)/load.CodeSize)
	for i := range batch {
		batch[i] = newLink(first + i)
	}
	for i, err := range links.InsertMany(ctx, batch) {
		for errors.Is(err, store.ErrTaken) {
			batch[i], err = links.Insert(ctx, newLink(first+i))
		}
		if err != nil {
			return err
		}
		copy(codes[i*load.CodeSize:], batch[i].Code)
	}
	return nil
}

func newLink(i int) link.Link {
	const actor = "admin"
	now, token := link.TruncateTime(time.Now()), link.NewToken()
	l := link.Link{
		Ref: link.Ref{Code: link.RandomCode()}, Settings: link.Settings{URL: load.Destination(i), RedirectStatus: http.StatusFound},
		Kind: link.Exact, Workspace: link.DefaultWorkspace, Version: 1, CreatedAt: now, UpdatedAt: now,
		CreatedBy: actor, CreateToken: token, LastWrite: link.Write{Token: token, Actor: actor, Region: "local"},
	}
	if i == 0 {
		l.Title, l.Tags, l.CreatedAt = "The "+oldestWord+" recipe", []string{oldestTag}, now.Add(-time.Hour)
	}
	return l
}
