package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/transfer/backup"
)

func (c *restoreCommand) intoDataDir(ctx context.Context, in io.Reader, summary backup.Summary) (where string, err error) {
	dir := c.DataDir
	where = "the data directory " + dir
	if err := c.checkDataDir(); err != nil {
		return where, err
	}
	unlock, err := datadir.Lock(dir)
	if err != nil {
		return where, err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	restoring := datadir.RestoreMarker(dir)
	if err := os.WriteFile(restoring, nil, 0o600); err != nil {
		return where, err
	}
	if err := datadir.CreateArchive(dir); err != nil {
		return where, err
	}
	if _, err := c.intoStore(ctx, in, summary); err != nil {
		return where, err
	}
	return where, os.Remove(restoring)
}

// checkDataDir requires the directory to be empty, except for an admin key and the backup itself.
// After an interrupted restore it accepts any directory, and backup.Restore checks the store's
// contents instead.
func (c *restoreCommand) checkDataDir() error {
	entries, err := os.ReadDir(c.DataDir)
	if errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == datadir.RestoreMarker("") }) {
		return nil
	}
	file, _ := os.Stat(c.File)
	for _, e := range entries {
		info, _ := e.Info()
		if !slices.Contains([]string{"lock", "lost+found", auth.KeyFile("")}, e.Name()) && !os.SameFile(info, file) {
			return fmt.Errorf("%w, and this directory is not empty: it holds %q; choose another --data-dir, or move this one away", backup.ErrNotEmpty, e.Name())
		}
	}
	return err
}
