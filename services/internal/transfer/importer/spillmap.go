package importer

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// maxEntriesInMemory is how many entries a spillMap keeps in memory before they go to a temporary folder.
const maxEntriesInMemory = 50_000

// spillMap remembers something about each row of a file, in bounded memory. The zero value is empty.
type spillMap struct {
	inMemory map[string][]byte
	dir      string
	onDisk   *pebble.DB
}

func (s *spillMap) put(key, value []byte) error {
	if s.inMemory == nil {
		s.inMemory = map[string][]byte{}
	}
	s.inMemory[string(key)] = value
	if len(s.inMemory) < maxEntriesInMemory {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("keep the earlier rows in a temporary folder: %w", err)
	}
	return nil
}

// get returns nil for a key that has no value.
func (s *spillMap) get(key []byte) ([]byte, error) {
	if value := s.inMemory[string(key)]; value != nil || s.onDisk == nil {
		return value, nil
	}
	value, closer, err := s.onDisk.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the earlier rows from a temporary folder: %w", err)
	}
	defer closer.Close()
	return slices.Clone(value), nil
}

func (s *spillMap) spill() (err error) {
	if s.onDisk == nil {
		if s.dir, err = os.MkdirTemp("", "kurz-import-"); err != nil {
			return err
		}
		options := &pebble.Options{DisableWAL: true, CacheSize: 32 << 20, MemTableSize: 8 << 20, Logger: quietLog{pebble.DefaultLogger}}
		options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
		if s.onDisk, err = pebble.Open(s.dir, options); err != nil {
			return err
		}
	}
	b := s.onDisk.NewBatch()
	defer b.Close()
	for key, value := range s.inMemory {
		if err := b.Set([]byte(key), value, nil); err != nil {
			return err
		}
	}
	clear(s.inMemory)
	return b.Commit(pebble.NoSync)
}

// close discards the entries. The import is over by then, so failures are ignored.
func (s *spillMap) close() {
	if s.onDisk != nil {
		_ = s.onDisk.Close()
	}
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}

type quietLog struct{ pebble.Logger }

func (quietLog) Infof(string, ...any) {}
