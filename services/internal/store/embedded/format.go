package embedded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// formatFile holds a database's format version, in decimal. It is a file and not a key so
// that a newer database is refused before pebble touches it.
const formatFile = "KURZ_FORMAT"

// readFormat returns the version in dir's format file, or 0 if there is none. It fails if that is above newest.
func readFormat(fs vfs.FS, dir string, newest int) (version int, err error) {
	f, err := fs.Open(fs.PathJoin(dir, formatFile))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, 64))
	if err != nil {
		return 0, err
	}
	version, err = strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || version < 1 {
		return 0, fmt.Errorf("%w: %s holds %q, not a version", envelope.ErrDamaged, formatFile, text)
	}
	if version > newest {
		return 0, fmt.Errorf("%w (found version %d, this build reads up to %d)", envelope.ErrNewer, version, newest)
	}
	return version, nil
}

// raiseFormat writes this release's version, so that an earlier one refuses the database instead of misreading it.
func (d *database) raiseFormat(fs vfs.FS) error {
	version, err := readFormat(fs, d.dir, d.format)
	if err != nil || version == d.format {
		return err
	}
	if err := d.witness.forget(formatFile); err != nil {
		return err
	}
	return replaceFile(fs, fs.PathJoin(d.dir, formatFile), fmt.Appendln(nil, d.format))
}
