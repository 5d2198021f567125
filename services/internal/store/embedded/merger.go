package embedded

import (
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// A key's parts are merged into one only above these sizes. Separate parts keep their own times, so the
// breakdowns of a link with few clicks are exact for any time window. A total has no times, so its limit only
// saves the work of merging.
const (
	maxUnmergedPeriodBytes = 4 << 10
	maxUnmergedTotalBytes  = 512
)

// partsMerger lets a flush of the journal add to a key without reading it. Pebble stores its name on disk.
var partsMerger = &pebble.Merger{
	Name: "kurz.parts",
	Merge: func(key, parts []byte) (pebble.ValueMerger, error) {
		return &partsSum{parts: slices.Clone(parts), isTotal: key[0] == totalPrefix}, nil
	},
}

type partsSum struct {
	parts   clickstats.Parts
	isTotal bool
}

func (s *partsSum) MergeNewer(parts []byte) error {
	s.parts = append(s.parts, parts...)
	return nil
}

func (s *partsSum) MergeOlder(parts []byte) error { return s.MergeNewer(parts) }

func (s *partsSum) Finish(bool) ([]byte, io.Closer, error) {
	limit := maxUnmergedPeriodBytes
	if s.isTotal {
		// Every read comes here until pebble compacts the key, so a few new clicks must not make it encode a
		// large total again.
		limit = max(maxUnmergedTotalBytes, s.parts.LargestPart()*5/4)
	}
	parts, err := s.parts.MergeIfLarger(limit)
	return parts, nil, err
}
