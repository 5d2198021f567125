package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// Check decodes every file of an archive in a directory, and reports the damaged ones. Each page has a checksum.
func Check(ctx context.Context, dir string, damaged func(path string, problem error)) error {
	a := &Archive{opts: Options{Target: directory(dir)}}
	days, err := a.days(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, day := range days {
		files, err := a.ownFiles(ctx, day.folder)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for _, f := range files {
			path := filepath.Join(dir, day.folder, f.Name)
			if err := checkFile(path); errors.Is(err, envelope.ErrNewer) {
				return fmt.Errorf("%s: %w", path, err)
			} else if err != nil {
				damaged(path, err)
			}
		}
	}
	return nil
}

func checkFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	footer, err := clickfile.OpenBytes(data)
	if err != nil {
		return err
	}
	return clickfile.NewBuilder(clickfile.Origin{}).AddFile(footer, data)
}
