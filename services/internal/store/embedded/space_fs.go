package embedded

import (
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// waitingFS makes an operation that finds the disk full wait for room. A failed sync is not
// repeated, since the kernel may have dropped the pages by then.
type waitingFS struct {
	vfs.FS
	space *diskSpace
}

func (fs waitingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs waitingFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.OpenReadWrite(name, category, opts...) })
}

func (fs waitingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.ReuseForWrite(old, name, category) })
}

func (fs waitingFS) open(open func() (vfs.File, error)) (vfs.File, error) {
	var f vfs.File
	if err := fs.space.retry(func() (err error) {
		f, err = open()
		return err
	}); err != nil {
		return nil, err
	}
	return waitingFile{f, fs.space}, nil
}

func (fs waitingFS) Rename(old, name string) error {
	return fs.space.retry(func() error { return fs.FS.Rename(old, name) })
}

func (fs waitingFS) MkdirAll(dir string, perm os.FileMode) error {
	return fs.space.retry(func() error { return fs.FS.MkdirAll(dir, perm) })
}

func (fs waitingFS) Unwrap() vfs.FS { return fs.FS }

type waitingFile struct {
	vfs.File
	space *diskSpace
}

func (f waitingFile) Write(data []byte) (written int, err error) {
	err = f.space.retry(func() error {
		n, err := f.File.Write(data[written:])
		written += n
		return err
	})
	return written, err
}

func (f waitingFile) WriteAt(data []byte, offset int64) (written int, err error) {
	err = f.space.retry(func() (err error) {
		written, err = f.File.WriteAt(data, offset)
		return err
	})
	return written, err
}
