package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/e2e/cmd/bench/internal/load"
)

// formatSources are the sources that decide what a loaded data directory holds. A change to any of
// them invalidates the cached data sets.
var formatSources = []string{
	"go.mod", "pkg/shortcode", "proto/kurz/stored", "services/create/internal/events", "services/create/internal/links",
	"services/internal/api/auth", "services/internal/base/envelope", "services/internal/model/link", "services/internal/store/terms.go",
	"services/internal/store/embedded",
	"services/internal/stream/local", "services/e2e/cmd/bench/fill.go", "services/e2e/cmd/bench/internal/load/links.go",
}

// datasetSpec says how many links a data set has, and how they are loaded.
type datasetSpec struct {
	links  int
	method loadMethod
}

type loadMethod string

const (
	throughAPI loadMethod = "api"
	// throughStore is for the sets that would take too long to load through the API.
	throughStore loadMethod = "store"
)

func (s sizes) servedSet() datasetSpec { return datasetSpec{s.links / 100, throughAPI} }
func (s sizes) diskSet() datasetSpec   { return datasetSpec{s.links / 20, throughAPI} }
func (s sizes) smallSet() datasetSpec  { return datasetSpec{s.links / 10, throughStore} }
func (s sizes) largeSet() datasetSpec  { return datasetSpec{s.links, throughStore} }

// dataset is a loaded data directory. Each server runs on a copy of it.
type dataset struct {
	dataDir string
	links   load.Links
}

func (b *bench) formatKey() (string, error) {
	hash := sha256.New()
	for _, source := range formatSources {
		err := filepath.WalkDir(filepath.Join(b.root, source), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			hash.Write(text)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), nil
}

// loadAll fills the cache. It measures nothing, so the machine need not be quiet.
func (b *bench) loadAll(ctx context.Context) error {
	for _, r := range []datasetSpec{b.servedSet(), b.diskSet(), b.smallSet(), b.largeSet()} {
		if _, err := b.dataset(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// dataset returns a data set from the cache, and loads it first if need be.
func (b *bench) dataset(ctx context.Context, r datasetSpec) (dataset, error) {
	key, err := b.formatKey()
	if err != nil {
		return dataset{}, err
	}
	prefix := filepath.Join(b.cache, fmt.Sprintf("kurz-%d-links-%s-", r.links, r.method))
	d := dataset{filepath.Join(prefix+key, "data"), load.Links{File: filepath.Join(prefix+key, "codes"), Count: r.links}}
	if _, err := os.Stat(d.dataDir); !errors.Is(err, fs.ErrNotExist) {
		return d, err
	}
	stale, err := filepath.Glob(prefix + "*")
	for _, dir := range stale {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil {
		return d, err
	}
	// Load under another name, so that an interrupted load is not mistaken for a complete one.
	unfinished, start := filepath.Join(b.dir, "loading"), time.Now()
	progress("  loading %s links", number(r.links))
	if err := b.load(ctx, unfinished, r); err != nil {
		return d, fmt.Errorf("load %d links: %w", r.links, err)
	}
	progress("  loaded in %.0f s", time.Since(start).Seconds())
	return d, os.Rename(unfinished, prefix+key)
}

func (b *bench) load(ctx context.Context, dir string, r datasetSpec) error {
	if err := errors.Join(b.useAllCores(), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	dataDir, codes := filepath.Join(dir, "data"), make([]byte, r.links*load.CodeSize)
	if r.method == throughStore {
		if err := fillStore(ctx, dataDir, codes); err != nil {
			return err
		}
	}
	s, err := b.startSingle(ctx, b.loader, dataDir)
	if err != nil {
		return err
	}
	if r.method == throughAPI {
		if err := createInBatches(ctx, s.api, 0, codes); err != nil {
			return err
		}
	}
	if err := awaitTextFilters(ctx, s.api); err != nil {
		return err
	}
	// The first wait is for the audit log. The restart flushes the write-ahead log to tables, and
	// the second wait is for the compactions that this causes.
	window := min(b.run/2, time.Second)
	if err := errors.Join(awaitQuiet(ctx, s.pid, window), s.stop(ctx), s.edge.Start(ctx)); err != nil {
		return err
	}
	_, err = saveCodes(filepath.Join(dir, "codes"), codes)
	return errors.Join(err, awaitQuiet(ctx, s.edge.PID(), window), s.stop(ctx))
}

// serveCopy starts `kurz serve` on the given cores, with its own copy of d. It leaves this process
// on the load core.
func (b *bench) serveCopy(ctx context.Context, d dataset, cores ...int) (*single, error) {
	dir, err := os.MkdirTemp(b.dir, "data-")
	if err != nil {
		return nil, err
	}
	// The server inherits this process's cores, and sets GOMAXPROCS from them as it starts.
	if err := errors.Join(copyData(d.dataDir, dir), pin(os.Getpid(), cores...)); err != nil {
		return nil, err
	}
	s, err := b.startSingle(ctx, b.binaries.Kurz, dir)
	if err != nil {
		return nil, err
	}
	return s, b.useLoadCore()
}

// copyData hard-links Pebble's tables, which never change, and copies the other files.
func copyData(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o700)
		case strings.HasSuffix(name, ".sst"):
			return os.Link(source, target)
		}
		content, err := os.ReadFile(source)
		return errors.Join(err, os.WriteFile(target, content, 0o600))
	})
}

// readTables brings the links into the page cache, which some virtual machines empty within seconds.
func readTables(dataDir string) error {
	tables, err := filepath.Glob(filepath.Join(dataDir, "store", "links", "*.sst"))
	for _, name := range tables {
		f, openErr := os.Open(name)
		if openErr != nil {
			continue // A compaction has replaced it.
		}
		_, readErr := io.Copy(io.Discard, f)
		err = errors.Join(err, readErr, f.Close())
	}
	return err
}

// disk measures the whole data directory, and so the indexes and the audit log too.
func (b *bench) disk(ctx context.Context) error {
	d, err := b.dataset(ctx, b.diskSet())
	if err != nil {
		return err
	}
	size, err := sizeOfFiles(d.dataDir)
	if err != nil {
		return err
	}
	each := float64(size) / float64(d.links.Count)
	b.add(row{
		work: fmt.Sprintf("Disk per link at %s, with indexes and audit log", number(d.links.Count)),
		kurz: number(each) + " bytes", target: "≤ 400 bytes", outcome: outcome(each <= 400),
	})
	return nil
}
