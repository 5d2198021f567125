package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/s3location"
)

const (
	// probeName starts with an underscore, so that query engines ignore the object.
	probeName    = "_kurz"
	probeTimeout = 10 * time.Second
	// fileTimeout is how long reading or writing one file may take.
	fileTimeout = 2 * time.Minute
	// maxDeletes is S3's limit for one DeleteObjects.
	maxDeletes = 1000
)

// bucket is a Target on S3. A file is written by one PutObject with the SDK's checksum, so it is
// either complete or absent.
type bucket struct {
	client *s3.Client
	name   string
	// prefix is empty or ends with a slash.
	prefix string

	log *slog.Logger
	// versionsWarning limits how often a refusal to delete old versions is logged.
	versionsWarning rate.Sometimes
}

// openBucket fails if S3 refuses a write. It does not fail if S3 is down, because that would stop the
// stats too.
func openBucket(ctx context.Context, cfg aws.Config, name, prefix string, log *slog.Logger) (Target, error) {
	b := &bucket{
		client: s3location.NewClient(cfg), name: name, prefix: s3location.Location{Prefix: prefix}.Key(""),
		log: log, versionsWarning: rate.Sometimes{Interval: time.Hour},
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("there are no AWS credentials: %w", err)
	}
	err := b.put(ctx, b.prefix+probeName, nil)
	if isRefusal(err) {
		return nil, err
	}
	if err != nil {
		log.Warn("the archive's bucket does not answer; clicks are staged in the store until it does", "error", err)
	}
	return b, nil
}

func isRefusal(err error) bool {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return false
	}
	switch status := reply.HTTPStatusCode(); status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError
	}
}

func (b *bucket) Put(ctx context.Context, folder, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	return b.put(ctx, b.prefix+folder+"/"+name, data)
}

func (b *bucket) put(ctx context.Context, key string, data []byte) error {
	if _, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(data)}); err != nil {
		return fmt.Errorf("write s3://%s/%s: %w", b.name, key, err)
	}
	return nil
}

func (b *bucket) Get(ctx context.Context, folder, name string) (data []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	key := b.prefix + folder + "/" + name
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err == nil {
		defer reply.Body.Close()
		data, err = io.ReadAll(reply.Body)
	} else if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("read s3://%s/%s: %w", b.name, key, err)
	}
	return data, nil
}

func (b *bucket) ReadAt(ctx context.Context, folder string, file FileInfo, dst []byte, offset int64) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	key, span := b.prefix+folder+"/"+file.Name, fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(dst))-1)
	// The SDK would log that a range has no checksum, each time. Parquet's pages have their own.
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key, Range: &span}, func(o *s3.Options) {
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if err == nil {
		defer reply.Body.Close()
		if stampOf(reply.ETag) != file.Stamp {
			return errChanged
		}
		_, err = io.ReadFull(reply.Body, dst)
	} else if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if status := refusal.HTTPStatusCode(); status == http.StatusNotFound || status == http.StatusRequestedRangeNotSatisfiable {
			return errChanged
		}
	}
	if err != nil {
		return fmt.Errorf("read s3://%s/%s: %w", b.name, key, err)
	}
	return nil
}

// stampOf drops the quotes, which some servers put only in headers.
func stampOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// DeleteOldVersions only warns if S3 refuses, because a bucket without versioning needs neither the
// permissions nor a server that has the calls.
func (b *bucket) DeleteOldVersions(ctx context.Context, folder, name string) error {
	key := b.prefix + folder + "/" + name
	err := b.deleteOldVersions(ctx, key)
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if isRefusal(err) || answered && reply.HTTPStatusCode() == http.StatusNotImplemented {
		b.versionsWarning.Do(func() {
			b.log.Warn("if the archive's bucket is versioned, erased clicks remain in old versions; allow s3:ListBucketVersions and s3:DeleteObjectVersion", "error", err)
		})
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete the old versions of s3://%s/%s: %w", b.name, key, err)
	}
	return nil
}

func (b *bucket) deleteOldVersions(ctx context.Context, key string) error {
	pages := s3.NewListObjectVersionsPaginator(b.client, &s3.ListObjectVersionsInput{Bucket: &b.name, Prefix: &key})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, v := range page.Versions {
			if aws.ToString(v.Key) != key || v.IsLatest == nil || *v.IsLatest {
				continue
			}
			if _, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key, VersionId: v.VersionId}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bucket) Folders(ctx context.Context) ([]string, error) {
	folders, _, err := b.list(ctx, b.prefix)
	return folders, err
}

func (b *bucket) Files(ctx context.Context, folder string) ([]FileInfo, error) {
	_, files, err := b.list(ctx, b.prefix+folder+"/")
	return files, err
}

func (b *bucket) list(ctx context.Context, prefix string) (folders []string, files []FileInfo, err error) {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: new("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("list s3://%s/%s: %w", b.name, prefix, err)
		}
		for _, folder := range page.CommonPrefixes {
			folders = append(folders, strings.TrimSuffix(strings.TrimPrefix(aws.ToString(folder.Prefix), prefix), "/"))
		}
		for _, object := range page.Contents {
			files = append(files, FileInfo{
				Name: strings.TrimPrefix(aws.ToString(object.Key), prefix), Size: aws.ToInt64(object.Size), Stamp: stampOf(object.ETag),
			})
		}
	}
	return folders, files, nil
}

func (b *bucket) Delete(ctx context.Context, folder string, names []string) (first error) {
	for part := range slices.Chunk(names, maxDeletes) {
		objects := make([]types.ObjectIdentifier, len(part))
		for i, name := range part {
			objects[i].Key = new(b.prefix + folder + "/" + name)
		}
		reply, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: objects, Quiet: new(true)}})
		if err != nil {
			return fmt.Errorf("delete from s3://%s/%s%s: %w", b.name, b.prefix, folder, err)
		}
		// S3 answers 200 even if it deleted none.
		if failed := reply.Errors; len(failed) > 0 {
			first = cmp.Or(first, fmt.Errorf("delete s3://%s/%s and %d more: %s: %s",
				b.name, aws.ToString(failed[0].Key), len(failed)-1, aws.ToString(failed[0].Code), aws.ToString(failed[0].Message)))
		}
	}
	return first
}
