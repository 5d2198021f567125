// Package datadir defines the layout of the data directory of `kurz serve`, and locks it so that
// only one process uses it.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// Store returns the directory of the embedded store.
func Store(dir string) string { return filepath.Join(dir, "store") }

// Clicks returns the directory of the click log.
func Clicks(dir string) string { return filepath.Join(dir, "clicks") }

// Archive returns the directory of the archive of raw clicks. If it exists, the archive is on by default.
func Archive(dir string) string { return filepath.Join(dir, "raw-clicks") }

// IsNew reports whether the directory has no store yet.
func IsNew(dir string) bool {
	_, err := os.Stat(Store(dir))
	return errors.Is(err, fs.ErrNotExist)
}

// CreateArchive makes the directory of the archive, which turns it on.
func CreateArchive(dir string) error { return os.MkdirAll(Archive(dir), 0o750) }

// DiskBytes returns the size of the directory's disk, or 0 if that is unknown.
func DiskBytes(dir string) int64 {
	usage, _ := vfs.Default.GetDiskUsage(dir)
	return int64(usage.TotalBytes)
}

// FirstRunMarker returns the path of the file that records the first successful start. A start that
// fails, for example because a port is in use, does not write it.
func FirstRunMarker(dir string) string { return filepath.Join(dir, "greeted") }

// RestoreMarker returns the path of the file that exists while a restore is unfinished.
func RestoreMarker(dir string) string { return filepath.Join(dir, "restoring") }

func lockFile(dir string) string { return filepath.Join(dir, "lock") }

// Lock creates the directory if necessary, and locks it until unlock is called or the process ends.
func Lock(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(lockFile(dir))
	return lock.Unlock, tryLock(dir, lock.TryLock)
}

// LockToRead takes a shared lock, which keeps servers from using the directory. It creates no file.
func LockToRead(dir string) (unlock func() error, err error) {
	lock := flock.New(lockFile(dir), flock.SetFlag(os.O_RDONLY))
	if err := tryLock(dir, lock.TryRLock); !errors.Is(err, fs.ErrNotExist) {
		return lock.Unlock, err
	}
	return lock.Unlock, nil
}

func tryLock(dir string, try func() (bool, error)) error {
	taken, err := try()
	if err == nil && !taken {
		err = fmt.Errorf("the data directory %s is in use by another kurz process; stop that one, or choose another directory", dir)
	}
	return err
}
