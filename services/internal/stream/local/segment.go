package local

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// A segment is a header, which is an envelope around segmentMagic, followed by frames. A frame is the
// length of a record (4 bytes, big-endian), a checksum of that length (4 bytes, big-endian), and the
// record from click.Encode, which has its own checksum.
//
// The length's checksum lets a reader find the next frame after damage. It is salted with the log's
// random id, so that a crafted User-Agent can't be mistaken for a frame.
const (
	formatVersion = 1

	segmentMagic  = "kurz clicks"
	segmentSuffix = ".clicks"
	segmentHeader = int64(len(segmentMagic) + envelope.Overhead)

	frameHeader    = 8
	maxRecordBytes = 1 << 20
)

type segment struct {
	// number is never used twice.
	number uint64
	// size is how much is synced, and so how much the consumer may read.
	size int64
	// growing is set while the publisher may add to it.
	growing bool
	// began is when the publisher started it. It is zero for a segment of an earlier process.
	began time.Time
}

func (l *Log) segmentPath(number uint64) string { return segmentPath(l.dir, number) }

func segmentPath(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%016x%s", number, segmentSuffix))
}

func appendFrame(dst []byte, salt uint32, record []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(record)))
	dst = binary.BigEndian.AppendUint32(dst, crc32.Update(salt, crc32.IEEETable, dst[len(dst)-4:]))
	return append(dst, record...)
}

// frameSize returns the size of the frame that starts with header. It returns zero if the header is
// not valid, or the frame is larger than room.
func frameSize(header []byte, salt uint32, room int64) int64 {
	if len(header) < frameHeader {
		return 0
	}
	size := frameHeader + int64(binary.BigEndian.Uint32(header))
	if size == frameHeader || size > room || crc32.Update(salt, crc32.IEEETable, header[:4]) != binary.BigEndian.Uint32(header[4:]) {
		return 0
	}
	return size
}

// frameReader reads segments through one buffer.
type frameReader struct {
	salt uint32
	buf  []byte
}

// next returns the frame at start. If there is none, framed is false, and data is the bytes from start
// to the next frame or to limit. data is never empty, and is valid until the next call.
func (r *frameReader) next(file io.ReaderAt, start, limit int64) (data []byte, framed bool, err error) {
	room := limit - start
	if data, err = r.read(file, start, min(frameHeader, room)); err != nil {
		return nil, false, err
	}
	if size := frameSize(data, r.salt, room); size > 0 {
		data, err = r.read(file, start, size)
		return data, true, err
	}
	if data, err = r.read(file, start, room); err != nil {
		return nil, false, err
	}
	n := int64(1)
	for n < room && frameSize(data[n:], r.salt, room-n) == 0 {
		n++
	}
	return data[:n], false, nil
}

func (r *frameReader) read(file io.ReaderAt, start, size int64) ([]byte, error) {
	r.buf = slices.Grow(r.buf[:0], int(size))[:size]
	_, err := file.ReadAt(r.buf, start)
	return r.buf, err
}
