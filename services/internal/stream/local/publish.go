package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/atomicfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
)

var (
	errClosed = errors.New("the click log is closed")
	errFull   = errors.New("the click log is full: analytics is not keeping up")
)

// writer is the publisher's state.
type writer struct {
	mu     sync.Mutex
	closed bool
	create func(path string) (segmentFile, error)
	salt   uint32
	// number is that of the newest segment. While that segment is being written, file is open and size
	// is its size.
	number uint64
	file   segmentFile
	size   int64
	buf    []byte
}

type segmentFile interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

func createFile(path string) (segmentFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// Publish implements stream.Publisher. The clicks that it accepts are on disk when it returns. If the
// log would grow past 1 GiB, or a write fails, it drops the remaining clicks.
func (l *Log) Publish(clicks []click.Click) (dropped int, err error) {
	w := &l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return len(clicks), errClosed
	}
	for len(clicks) > 0 {
		record, taken, err := click.Encode(clicks, maxRecordBytes)
		if err == nil {
			err = l.write(record)
		}
		if err != nil {
			// End the segment, because only then can the consumer delete it to make room. Also, after
			// a failed sync the kernel's copy of the file can't be trusted.
			return len(clicks), errors.Join(err, l.endSegment())
		}
		clicks = clicks[taken:]
	}
	return 0, nil
}

// Close implements stream.Publisher. A running Consume goes on.
func (l *Log) Close(context.Context) error {
	w := &l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	w.closed = true
	return errors.Join(l.endSegment(), l.release())
}

// write appends a record and syncs it, and only then makes it visible to the consumer.
func (l *Log) write(record []byte) error {
	w := &l.writer
	if l.size()+segmentHeader+frameHeader+int64(len(record)) > l.limits.logBytes {
		return errFull
	}
	if w.size >= l.limits.segmentBytes {
		if err := l.endSegment(); err != nil {
			return err
		}
	}
	w.buf = w.buf[:0]
	first := w.file == nil
	if first {
		w.number++
		file, err := w.create(l.segmentPath(w.number))
		if err != nil {
			return fmt.Errorf("write the click log: %w", err)
		}
		w.file = file
		w.buf = append(w.buf, envelope.Seal(formatVersion, []byte(segmentMagic))...)
	}
	w.buf = appendFrame(w.buf, w.salt, record)
	_, err := w.file.Write(w.buf)
	if err == nil {
		err = w.file.Sync()
	}
	if err == nil && first {
		err = atomicfile.SyncDir(l.dir)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write the click log: %w", err), w.file.Truncate(w.size))
	}
	w.size += int64(len(w.buf))

	l.mu.Lock()
	defer l.mu.Unlock()
	if first {
		l.segments = append(l.segments, segment{number: w.number, growing: true, began: time.Now()})
	}
	l.segments[len(l.segments)-1].size = w.size
	return nil
}

// endSegment closes the growing segment, if there is one.
func (l *Log) endSegment() error {
	w := &l.writer
	if w.file == nil {
		return nil
	}
	empty := w.size == 0
	err := w.file.Close()
	w.file, w.size = nil, 0
	if empty {
		return errors.Join(err, os.Remove(l.segmentPath(w.number)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments[len(l.segments)-1].growing = false
	return err
}

// endIfOld ends s, unless it is younger than the limit or the publisher has ended it already.
func (l *Log) endIfOld(s segment) error {
	if time.Since(s.began) < l.limits.segmentAge {
		return nil
	}
	l.writer.mu.Lock()
	defer l.writer.mu.Unlock()
	if l.writer.number != s.number {
		return nil
	}
	return l.endSegment()
}

func (l *Log) size() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		bytes += s.size
	}
	return bytes
}
