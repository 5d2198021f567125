package pathtally

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const version = 1

// Encode returns t in an envelope, for the store and for other processes. The payload has a line for each path:
// the path, its visits and its credit, with spaces between them.
func (t *Tally) Encode() []byte {
	var payload []byte
	for path, c := range t.paths {
		payload = fmt.Appendf(payload, "%s %d %d\n", path, c.visits, c.credit)
	}
	return envelope.Seal(version, payload)
}

// Decode reverses Encode. Its errors wrap envelope.ErrDamaged or envelope.ErrNewer.
func Decode(sealed []byte) (*Tally, error) {
	payload, err := envelope.Open(version, sealed)
	if err != nil {
		return nil, err
	}
	t := new(Tally)
	for line := range bytes.Lines(payload) {
		fields := bytes.Fields(line)
		if len(fields) != 3 {
			return nil, fmt.Errorf("%w: a line of a tally has %d fields", envelope.ErrDamaged, len(fields))
		}
		var c count
		if c.visits, err = strconv.ParseInt(string(fields[1]), 10, 64); err == nil {
			c.credit, err = strconv.ParseInt(string(fields[2]), 10, 64)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
		}
		t.add(string(fields[0]), c)
	}
	return t, nil
}
