package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kurz-links/kurz/services/internal/base/awsconfig"
	"github.com/kurz-links/kurz/services/internal/base/s3location"
)

// errChanged means that a file was replaced or deleted after it was listed.
var errChanged = errors.New("the archive's files changed while they were read")

// ErrDown means that the directory or the bucket could not be listed or read.
var ErrDown = errors.New("the archive of raw clicks can't be read")

// asDown makes a Target's failure wrap ErrDown.
func asDown(err error) error {
	if err == nil || errors.Is(err, errChanged) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDown, err)
}

// FileInfo is a file as it was listed.
type FileInfo struct {
	Name string
	Size int64
	// Stamp changes when the file is replaced.
	Stamp string
}

// Target holds files in one level of folders.
type Target interface {
	// Put stores a file durably, in place of any of that name. No reader sees a part of it.
	Put(ctx context.Context, folder, name string, data []byte) error
	// Get returns a file, or an error that wraps fs.ErrNotExist.
	Get(ctx context.Context, folder, name string) ([]byte, error)
	// ReadAt fills dst from an offset in a file. If the file is no longer as it was listed, the error wraps
	// errChanged.
	ReadAt(ctx context.Context, folder string, file FileInfo, dst []byte, offset int64) error
	// DeleteOldVersions removes the copies that the target has kept of a file that was replaced or deleted.
	DeleteOldVersions(ctx context.Context, folder, name string) error
	// Folders lists the folders, in any order.
	Folders(ctx context.Context) ([]string, error)
	// Files lists the files directly in a folder, in any order. A missing folder has none.
	Files(ctx context.Context, folder string) ([]FileInfo, error)
	// Delete removes the files that it can, and the folder with the last one.
	// Deleting what is absent is not an error.
	Delete(ctx context.Context, folder string, names []string) error
}

// OpenTarget opens a directory or s3://BUCKET/PREFIX, and checks that it can be written.
func OpenTarget(ctx context.Context, location string, log *slog.Logger) (Target, error) {
	onS3, err := s3location.Parse(location)
	if err != nil {
		return nil, err
	}
	if onS3 == nil {
		return openDirectory(location)
	}
	cfg, err := awsconfig.Load(ctx)
	if err != nil {
		return nil, err
	}
	return openBucket(ctx, cfg, onS3.Bucket, onS3.Prefix, log)
}
