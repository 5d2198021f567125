package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const ingestionPrefix = "ingest-"

// ingestion is a keyWriter that writes tables, which the database then ingests atomically. It writes one
// table for each key prefix, and the keys of each prefix must be written in ascending order. A database may
// have only one ingestion at a time.
type ingestion struct {
	db      *pebble.DB
	fs      vfs.FS
	dir     string
	options sstable.WriterOptions
	writers map[byte]*sstable.Writer
	paths   []string
}

func (d *database) newIngestion() *ingestion {
	return &ingestion{
		db: d.DB, fs: d.writeFS, dir: d.dir, options: d.pebbleOptions(d.writeFS).MakeWriterOptions(0, d.TableFormat()),
		writers: map[byte]*sstable.Writer{},
	}
}

func (in *ingestion) write(key []byte, add func(*sstable.Writer) error) error {
	w := in.writers[key[0]]
	if w == nil {
		// Pebble ignores a file of this name. If a crash left one behind, it is overwritten.
		path := in.fs.PathJoin(in.dir, fmt.Sprintf("%s%c.sst", ingestionPrefix, key[0]))
		f, err := in.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		w = sstable.NewWriter(objstorageprovider.NewFileWritable(f), in.options)
		in.writers[key[0]] = w
		in.paths = append(in.paths, path)
	}
	return add(w)
}

func (in *ingestion) Set(key, value []byte, _ *pebble.WriteOptions) error {
	return in.write(key, func(w *sstable.Writer) error { return w.Set(key, value) })
}

func (in *ingestion) Merge(key, value []byte, _ *pebble.WriteOptions) error {
	return in.write(key, func(w *sstable.Writer) error { return w.Merge(key, value) })
}

func (in *ingestion) Delete(key []byte, _ *pebble.WriteOptions) error {
	return in.write(key, func(w *sstable.Writer) error { return w.Delete(key) })
}

// finish makes the files durable.
func (in *ingestion) finish() (err error) {
	for _, w := range in.writers {
		err = errors.Join(err, w.Close())
	}
	clear(in.writers)
	return err
}

// ingest applies all the finished files in one durable step.
func (in *ingestion) ingest() error { return in.db.Ingest(context.Background(), in.paths) }

// discard removes the files that were not ingested. If that fails, the next ingestion overwrites them.
func (in *ingestion) discard() {
	_ = in.finish()
	for _, path := range in.paths {
		_ = in.fs.Remove(path)
	}
}

// removeAbandonedIngestion removes the files of an ingestion that a crash interrupted.
func (c *counters) removeAbandonedIngestion() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	names, err := c.db.fs.List(c.db.dir)
	for _, name := range names {
		if strings.HasPrefix(name, ingestionPrefix) {
			err = errors.Join(err, c.db.fs.Remove(c.db.fs.PathJoin(c.db.dir, name)))
		}
	}
	return err
}
