package embedded

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's reader of logs and manifests ends at the first damage. This one goes on behind it.
//
// A file is blocks of 32 KiB, and a record is one or more chunks, of which none crosses a block's end.
// A chunk is a checksum of all after its length, the length of its payload, a type, further header
// fields, and the payload. The numbers are little-endian. The format is fixed by FormatMajorVersion.
const (
	logBlockBytes = 32 << 10

	chunkLengthOffset = 4
	chunkTypeOffset   = 6
	// chunkNumberOffset is where a log's chunk has the number of its file. A log file is reused, so
	// chunks of an earlier number may follow its end.
	chunkNumberOffset = 7
)

// chunkHeaderBytes is the size of a header, for each group of four types. Manifests use the first group.
var chunkHeaderBytes = []int{7, 11, 19}

// The four types of a group, from 1 on.
const (
	wholeRecord = iota
	firstChunk
	middleChunk
	lastChunk
)

// checksum is how pebble sums chunks and blocks: a CRC-32C, rotated and offset.
func checksum(data []byte) uint32 {
	sum := crc32.Checksum(data, castagnoli)
	return (sum>>15 | sum<<17) + 0xa282ead8
}

// parseChunk reads the chunk at the start of data, in the file of that number. size is 0 if there is none.
func parseChunk(data []byte, number uint64) (payload []byte, position, size int) {
	if len(data) < chunkHeaderBytes[0] || data[chunkTypeOffset] == 0 || int(data[chunkTypeOffset]) > 4*len(chunkHeaderBytes) {
		return nil, 0, 0
	}
	group, position := int(data[chunkTypeOffset]-1)/4, int(data[chunkTypeOffset]-1)%4
	size = chunkHeaderBytes[group] + int(binary.LittleEndian.Uint16(data[chunkLengthOffset:]))
	if size > len(data) || (group == 0) != (number == 0) || group > 0 && binary.LittleEndian.Uint32(data[chunkNumberOffset:]) != uint32(number) ||
		checksum(data[chunkTypeOffset:size]) != binary.LittleEndian.Uint32(data) {
		return nil, 0, 0
	}
	return data[chunkHeaderBytes[group]:size], position, size
}

// logDamage says where a file has bytes that are no chunk.
type logDamage struct {
	// within is set if chunks follow them, so that they are certain to be damage.
	within bool
	// atEnd is set if none do. A crash leaves such bytes too, and so does the reuse of a file.
	atEnd bool
}

// readLog visits the whole records of a log, or of a manifest, whose number is given as 0.
func readLog(fs vfs.FS, f numberedFile, visit func(record []byte) error) (damage logDamage, err error) {
	data, err := readFile(fs, f.path)
	if err != nil {
		return damage, err
	}
	// A log that was closed ends with an empty header that bears the next number.
	endOfLog := binary.LittleEndian.AppendUint32([]byte{chunkTypeOffset: 5}, uint32(f.number+1))
	var (
		record []byte
		// inRecord is set between a first chunk and its last one.
		inRecord bool
	)
	for at := 0; at < len(data); {
		blockEnd := (at/logBlockBytes + 1) * logBlockBytes
		payload, position, size := parseChunk(data[at:min(blockEnd, len(data))], f.number)
		if size == 0 && bytes.HasPrefix(data[at:], endOfLog) {
			return logDamage{within: damage.within || damage.atEnd}, nil
		}
		if size == 0 {
			// The end of a block is padding if no header fits there.
			if blockEnd-at >= chunkHeaderBytes[len(chunkHeaderBytes)-1] {
				inRecord, damage.atEnd = false, true
			}
			at++
			continue
		}
		at += size
		damage = logDamage{within: damage.within || damage.atEnd}
		if position == wholeRecord || position == firstChunk {
			record, inRecord = record[:0], true
		}
		record = append(record, payload...)
		if inRecord && (position == wholeRecord || position == lastChunk) {
			inRecord = false
			if err := visit(record); err != nil {
				return damage, err
			}
		}
	}
	return damage, nil
}

// storedWrite is one write, as a log or a table has it. Its slices are valid only during a visit.
type storedWrite struct {
	// sequence orders the writes of a database. A table has 0 for a key with no older write anywhere.
	sequence uint64
	kind     pebble.InternalKeyKind
	// For a deleted range, value is its end.
	key, value []byte
}

// readLoggedWrites visits the writes that can be read in a write-ahead log.
func readLoggedWrites(fs vfs.FS, f numberedFile, visit func(storedWrite) error) error {
	_, err := readLog(fs, f, func(batch []byte) error {
		header, ok := batchrepr.ReadHeader(batch)
		if !ok {
			return nil
		}
		for writes, sequence := batchrepr.Read(batch), uint64(header.SeqNum); ; {
			kind, key, value, ok, err := writes.Next()
			if err != nil || !ok {
				return err
			}
			if kind == pebble.InternalKeyKindLogData {
				continue
			}
			if err := visit(storedWrite{sequence, kind, key, value}); err != nil {
				return err
			}
			sequence++
		}
	})
	return err
}
