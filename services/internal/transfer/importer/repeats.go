package importer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// errSameRow marks a row that equals an earlier one. It is not sent, and counts as present.
var errSameRow = errors.New("the row repeats an earlier one")

// checkRepeat sets the Err of an update's row if an earlier row has its code. Two such rows would otherwise
// undo each other at every run.
func (r *importRun) checkRepeat(row *linkfile.Row) error {
	if row.Link.GetCode() == "" {
		return nil
	}
	content, err := proto.MarshalOptions{Deterministic: true}.Marshal(row.Link)
	if err != nil {
		return err
	}
	// The salt is never stored, so the temporary folder can't be used to test guesses at a row's password.
	sum := sha256.Sum256(append(content, r.salt...))
	key := []byte(row.Link.GetDomain() + "/" + row.Link.GetCode())
	first, err := r.firstRows.get(key)
	switch {
	case err != nil:
		return err
	case first == nil:
		return r.firstRows.put(key, binary.AppendVarint(sum[:], int64(row.Line)))
	case bytes.HasPrefix(first, sum[:]):
		row.Err = errSameRow
	default:
		line, _ := binary.Varint(first[len(sum):])
		row.Err = fmt.Errorf("code: line %d has this code too, with other values; keep one row for each link", line)
	}
	return nil
}
