package hotlinks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	rankingVersion = 1

	// halfLife is the age at which a click counts for half.
	halfLife = 30 * time.Minute

	// A ranking stays within both limits, so that it fits one document.
	maxLinks = 5000
	maxBytes = 250 << 10
)

// scores has recent clicks by clickstats.LinkName.
type scores map[string]float32

// ranking is scores as of a time. It is stored as JSON in an envelope.
type ranking struct {
	At     time.Time `json:"at"`
	Scores scores    `json:"scores"`
}

// add decays r's scores up to now, and adds new clicks.
func (r *ranking) add(fresh scores, now time.Time) {
	if now.After(r.At) {
		// The decay is capped, so that the order survives a long pause for an edge that starts after
		// it.
		kept := float32(math.Exp2(-min(now.Sub(r.At).Seconds()/halfLife.Seconds(), 20)))
		for name := range r.Scores {
			r.Scores[name] *= kept
		}
		r.At = now
	}
	for name, clicks := range fresh {
		r.Scores[name] += clicks
	}
}

// remove drops links, and reports whether it had any of them.
func (s scores) remove(refs []link.Ref) bool {
	before := len(s)
	for _, ref := range refs {
		delete(s, clickstats.LinkName(ref))
	}
	return len(s) < before
}

// trim drops the links that don't fit, and returns the others, hottest first.
func (s scores) trim() []string {
	type scored struct {
		name  string
		score float32
	}
	all := make([]scored, 0, len(s))
	for name, score := range s {
		all = append(all, scored{name, score})
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	var (
		names []string
		size  int
	)
	for i, e := range all {
		size += jsonSize(e.name)
		if i < maxLinks && size <= maxBytes {
			names = append(names, e.name)
		} else {
			delete(s, e.name)
		}
	}
	return names
}

// jsonSize returns an upper bound on the size of a name and its score in JSON.
func jsonSize(name string) int {
	size := 20
	for _, b := range []byte(name) {
		size++
		if b < '-' || b == '<' || b == '>' || b == '\\' || b > '~' {
			size += 5
		}
	}
	return size
}

func (r *ranking) encode() ([]byte, error) {
	payload, err := json.Marshal(r)
	return envelope.Seal(rankingVersion, payload), err
}

func (r *ranking) decode(body []byte) error {
	payload, err := envelope.Open(rankingVersion, body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(payload, r); err != nil {
		return fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
	}
	return nil
}
