package embedded

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/pace"
)

// diskFS is the real file system, with syncs that leave the core to requests.
type diskFS struct{ vfs.FS }

func (fs diskFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return onDisk(fs.FS.Create(name, category))
}

func (fs diskFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return onDisk(fs.FS.ReuseForWrite(old, name, category))
}

func (fs diskFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return onDisk(fs.FS.OpenReadWrite(name, category, opts...))
}

func (fs diskFS) Unwrap() vfs.FS { return fs.FS }

type diskFile struct{ vfs.File }

func onDisk(f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return diskFile{f}, nil
}

func (f diskFile) SyncData() error { return pace.SyncData(f.File) }
