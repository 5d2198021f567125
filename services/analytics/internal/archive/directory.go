package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/atomicfile"
)

// abandonedAfter is the age at which a temporary file can no longer belong to a running writer.
const abandonedAfter = time.Hour

var tempName = regexp.MustCompile(`^\.kurz-[A-Z2-7]{26,}\.tmp$`)

// directory is a Target on a disk. A file is written under a temporary name at the top level, where no
// query looks, and then renamed.
type directory string

func openDirectory(path string) (Target, error) {
	d := directory(path)
	if err := os.MkdirAll(path, 0o750); err != nil {
		return nil, fmt.Errorf("the directory can't be made: %w", err)
	}
	probe, err := d.writeTemp(nil)
	if err != nil {
		return nil, fmt.Errorf("the directory can't be written: %w", err)
	}
	return d, os.Remove(probe)
}

func (d directory) Put(_ context.Context, folder, name string, data []byte) error {
	d.removeAbandoned()
	dir := filepath.Join(string(d), folder)
	// Create only one level, so that a volume that is no longer mounted is not replaced by a plain
	// folder.
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp, err := d.writeTemp(data)
	if err != nil {
		return err
	}
	if err := os.Rename(temp, filepath.Join(dir, name)); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return errors.Join(atomicfile.SyncDir(dir), atomicfile.SyncDir(string(d)))
}

func (d directory) writeTemp(data []byte) (string, error) {
	path := filepath.Join(string(d), ".kurz-"+rand.Text()+".tmp")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

// removeAbandoned deletes the temporary files that crashes left. If it fails, the next Put tries
// again.
func (d directory) removeAbandoned() {
	names, _ := entries(string(d), fs.FileMode.IsRegular)
	for _, name := range names {
		if !tempName.MatchString(name) {
			continue
		}
		path := filepath.Join(string(d), name)
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(path)
		}
	}
}

func (d directory) Get(_ context.Context, folder, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(d), folder, name))
}

// DeleteOldVersions has only the temporary files to remove, because a directory keeps no versions.
func (d directory) DeleteOldVersions(context.Context, string, string) error {
	d.removeAbandoned()
	return nil
}

// Folders fails if the directory is missing, because its files may come back, as when a volume is mounted again.
func (d directory) Folders(context.Context) ([]string, error) {
	if _, err := os.Stat(string(d)); err != nil {
		return nil, err
	}
	return entries(string(d), fs.FileMode.IsDir)
}

func (d directory) Files(_ context.Context, folder string) (files []FileInfo, err error) {
	dir := filepath.Join(string(d), folder)
	names, err := entries(dir, fs.FileMode.IsRegular)
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			files = append(files, describeFile(info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, err
}

func describeFile(info fs.FileInfo) FileInfo {
	return FileInfo{Name: info.Name(), Size: info.Size(), Stamp: strconv.FormatInt(info.ModTime().UnixNano(), 36)}
}

func (d directory) ReadAt(_ context.Context, folder string, file FileInfo, dst []byte, offset int64) error {
	f, err := os.Open(filepath.Join(string(d), folder, file.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return errChanged
	}
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if describeFile(info) != file {
		return errChanged
	}
	_, err = f.ReadAt(dst, offset)
	return err
}

func (d directory) Delete(_ context.Context, folder string, names []string) (first error) {
	dir := filepath.Join(string(d), folder)
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	_ = os.Remove(dir) // It fails while anything is left, as it should.
	return first
}

// entries lists the names in dir that are of the wanted type. It follows no symbolic link, so that
// retention deletes nothing outside the directory.
func entries(dir string, wanted func(fs.FileMode) bool) ([]string, error) {
	all, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range all {
		if wanted(entry.Type()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
