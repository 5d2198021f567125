package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

// conform is the suite that every Target passes. read returns a file as a reader would get it.
func conform(t *testing.T, target Target, read func(folder, name string) []byte) {
	ctx := t.Context()
	lists := func(t *testing.T, folder string, want ...string) {
		t.Helper()
		files, err := target.Files(ctx, folder)
		check(t, err)
		got := namesOf(files)
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s has %q, want %q", folder, got, want)
		}
	}

	t.Run("put replaces", func(t *testing.T) {
		check(t, target.Put(ctx, "a=1", "f", []byte("the first, and longer")))
		check(t, target.Put(ctx, "a=1", "f", []byte("second")))
		if got := read("a=1", "f"); string(got) != "second" {
			t.Errorf("read %q", got)
		}
		lists(t, "a=1", "f")
		lists(t, "a=")
	})

	t.Run("get reads the current version", func(t *testing.T) {
		check(t, target.DeleteOldVersions(ctx, "a=1", "f"))
		if got, err := target.Get(ctx, "a=1", "f"); err != nil || string(got) != "second" {
			t.Errorf("got %q, error %v", got, err)
		}
		if _, err := target.Get(ctx, "a=1", "absent"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an absent file gave the error %v", err)
		}
	})

	t.Run("a part is read only of the file that was listed", func(t *testing.T) {
		files, err := target.Files(ctx, "a=1")
		check(t, err)
		part := make([]byte, 3)
		if err := target.ReadAt(ctx, "a=1", files[0], part, 2); err != nil || string(part) != "con" || files[0].Size != 6 {
			t.Errorf("read %q of %+v, error %v", part, files[0], err)
		}
		for _, replacement := range []string{"the third", "4"} {
			check(t, target.Put(ctx, "a=1", "f", []byte(replacement)))
			if err := target.ReadAt(ctx, "a=1", files[0], part, 2); !errors.Is(err, errChanged) {
				t.Errorf("a replaced file gave the error %v", err)
			}
		}
		if err := target.ReadAt(ctx, "a=1", FileInfo{Name: "absent"}, part, 0); !errors.Is(err, errChanged) {
			t.Errorf("an absent file gave the error %v", err)
		}
	})

	t.Run("a reader sees whole files", func(t *testing.T) {
		const size = 256 << 10
		check(t, target.Put(ctx, "a=1", "f", make([]byte, size)))
		done := make(chan error, 1)
		go func() {
			var err error
			for i := byte(1); i < 6 && err == nil; i++ {
				err = target.Put(ctx, "a=1", "f", bytes.Repeat([]byte{i}, size))
			}
			done <- err
		}()
		for len(done) == 0 {
			if got := read("a=1", "f"); len(got) != size || bytes.Count(got, got[:1]) != size {
				t.Errorf("read a torn file of %d bytes", len(got))
			}
		}
		check(t, <-done)
	})

	t.Run("delete takes many names, and absent ones", func(t *testing.T) {
		names := make([]string, 1001)
		for i := range names {
			names[i] = fmt.Sprint("absent", i)
		}
		check(t, target.Delete(ctx, "a=1", append(names, "f")))
		if folders, err := target.Folders(ctx); err != nil || len(folders) > 0 {
			t.Errorf("folders %q remain, error %v", folders, err)
		}
	})

	t.Run("retention deletes only its own old files", func(t *testing.T) {
		own := []string{newFileName(midnight), newFileName(midnight), newFileName(midnight)}
		foreign := []string{"notes.parquet", "kurz-mine.parquet", own[0] + ".bak"}
		for _, name := range slices.Concat(own, foreign) {
			check(t, target.Put(ctx, "day=2026-02-28", name, nil))
		}
		for _, folder := range []string{"backup", "day=2026-02-01.old", "day=2026-02-27", "day=2026-03-01"} {
			check(t, target.Put(ctx, folder, own[0], nil))
		}
		a := New(Options{Target: target, State: newWorld(t).state})
		now := midnight.Add(dayLength - time.Millisecond)
		a.now = func() time.Time { return now }
		check(t, a.expire(ctx))
		lists(t, "day=2026-02-27", own[0])

		a.opts.Retention = dayLength
		check(t, a.expire(ctx))
		lists(t, "day=2026-02-27")
		lists(t, "day=2026-02-28", foreign...)
		lists(t, "day=2026-03-01", own[0])

		now = now.Add(time.Millisecond)
		check(t, a.expire(ctx))
		folders, err := target.Folders(ctx)
		check(t, err)
		if slices.Sort(folders); !slices.Equal(folders, []string{"backup", "day=2026-02-01.old", "day=2026-02-28"}) {
			t.Errorf("the folders are %q", folders)
		}
	})
}

func TestDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there")
	target, err := OpenTarget(t.Context(), dir, quiet)
	check(t, err)
	conform(t, target, func(folder, name string) []byte {
		data, _ := os.ReadFile(filepath.Join(dir, folder, name)) // A missing file reads as a wrong one.
		return data
	})
}

// strictS3 stands before moto with what S3 does and moto doesn't: short pages, a limit on
// deletes and a demand for checksums. A fault, if set, answers instead.
type strictS3 struct {
	moto  http.Handler
	fault atomic.Pointer[http.HandlerFunc]
}

func (s *strictS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fault := s.fault.Load(); fault != nil {
		(*fault)(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Count(body, []byte("<Object>")) > 1000 || len(body) > 0 && r.Header.Get("X-Amz-Checksum-Crc32") == "" {
		http.Error(w, "<Error><Code>InvalidRequest</Code></Error>", http.StatusBadRequest)
		return
	}
	if r.URL.Query().Has("list-type") {
		r.URL.RawQuery += "&max-keys=2"
	}
	s.moto.ServeHTTP(w, r)
}

func (s *strictS3) answer(t *testing.T, status int, body string) {
	s.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})))
	t.Cleanup(func() { s.fault.Store(nil) })
}

func TestBucket(t *testing.T) {
	moto := standintest.S3(t)
	upstream, err := url.Parse(moto.URL())
	check(t, err)
	strict := &strictS3{moto: httputil.NewSingleHostReverseProxy(upstream)}
	front := httptest.NewServer(strict)
	defer front.Close()
	cfg := moto.Config()
	reader := s3.NewFromConfig(cfg)
	// With a name and not an address, the SDK would put the bucket in the host.
	cfg.BaseEndpoint = new(strings.Replace(front.URL, "127.0.0.1", "localhost", 1))
	cfg.RetryMaxAttempts, cfg.RequestChecksumCalculation = 1, aws.RequestChecksumCalculationWhenSupported
	_, err = reader.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("clicks")})
	check(t, err)

	neighbour, err := openBucket(t.Context(), cfg, "clicks", "", quiet)
	check(t, err)
	check(t, neighbour.Put(t.Context(), "raw data2/day=2026-01-01", newFileName(midnight), nil))
	target, err := openBucket(t.Context(), cfg, "clicks", "raw data", quiet)
	check(t, err)
	conform(t, target, func(folder, name string) []byte {
		object, err := reader.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("clicks"), Key: new("raw data/" + folder + "/" + name)})
		if err != nil {
			return nil
		}
		defer object.Body.Close()
		data, _ := io.ReadAll(object.Body) // A short read is a torn file.
		return data
	})
	if names, err := neighbour.Files(t.Context(), "raw data2/day=2026-01-01"); err != nil || len(names) != 1 {
		t.Errorf("the neighbouring prefix has %v, error %v", names, err)
	}

	t.Run("old versions of one file are deleted", func(t *testing.T) {
		_, err := reader.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
			Bucket: new("clicks"), VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
		})
		check(t, err)
		for _, name := range []string{"f", "f", "f", "f2", "f2", "gone"} {
			check(t, target.Put(t.Context(), "versioned", name, []byte(name)))
		}
		check(t, target.Delete(t.Context(), "versioned", []string{"gone"}))
		check(t, errors.Join(target.DeleteOldVersions(t.Context(), "versioned", "f"), target.DeleteOldVersions(t.Context(), "versioned", "gone")))
		left, err := reader.ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: new("clicks"), Prefix: new("raw data/versioned/")})
		check(t, err)
		var names []string
		for _, v := range left.Versions {
			names = append(names, filepath.Base(*v.Key))
		}
		if !slices.Equal(names, []string{"f", "f2", "f2"}) {
			t.Errorf("versions of %q are left", names)
		}
	})
	t.Run("a refusal to delete versions is no error, but an outage is", func(t *testing.T) {
		strict.answer(t, http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>")
		check(t, target.DeleteOldVersions(t.Context(), "versioned", "f2"))
		strict.answer(t, http.StatusServiceUnavailable, "<Error><Code>SlowDown</Code></Error>")
		if target.DeleteOldVersions(t.Context(), "versioned", "f2") == nil {
			t.Error("the versions are reported as deleted")
		}
	})
	t.Run("a missing bucket stops the start", func(t *testing.T) {
		if _, err := openBucket(t.Context(), cfg, "absent", "", quiet); err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
			t.Error(err)
		}
	})
	t.Run("an outage does not", func(t *testing.T) {
		strict.answer(t, http.StatusServiceUnavailable, "<Error><Code>SlowDown</Code></Error>")
		opened, err := openBucket(t.Context(), cfg, "clicks", "", quiet)
		check(t, err)
		if opened.Put(t.Context(), "a=1", "f", nil) == nil {
			t.Error("a put that failed is reported as done")
		}
	})
	t.Run("a partial delete is an error", func(t *testing.T) {
		strict.answer(t, http.StatusOK, "<DeleteResult><Error><Key>raw data/a=1/g</Key><Code>AccessDenied</Code></Error></DeleteResult>")
		if err := target.Delete(t.Context(), "a=1", []string{"f", "g"}); err == nil || !strings.Contains(err.Error(), "a=1/g and 0 more: AccessDenied") {
			t.Error(err)
		}
	})
}
