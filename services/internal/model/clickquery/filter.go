package clickquery

import (
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// The lines of a breakdown that stand for something other than a value.
const (
	// Unknown is the clicks that have no value.
	Unknown = "unknown"
	// Direct takes the place of Unknown among referrers.
	Direct = "direct"
	// Other is the sum of the values for which a breakdown has no room.
	Other = "other"
)

// Filter has the conditions that a click must all meet, at most one for each dimension.
type Filter []Condition

// Condition selects the clicks that one line of a breakdown counts.
type Condition struct {
	Dimension clickstats.Dimension
	// Name is the name of the line.
	Name string
}

// Matches reports whether a click with this value, which is empty if it has none, meets c. Letter case
// matters only in a variant, which is a URL.
func (c Condition) Matches(value string) bool {
	switch {
	case value == "" && c.Dimension == clickstats.Referrer:
		return strings.EqualFold(c.Name, Direct)
	case value == "":
		return strings.EqualFold(c.Name, Unknown)
	case c.Dimension == clickstats.Variant:
		return value == c.Name
	default:
		return strings.EqualFold(value, c.Name)
	}
}
