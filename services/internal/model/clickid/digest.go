package clickid

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// Dimensions lists the dimensions that an id holds. Their order is a stored format.
var Dimensions = [...]clickstats.Dimension{
	clickstats.Referrer, clickstats.Country, clickstats.Browser, clickstats.System, clickstats.Device, clickstats.Region, clickstats.Variant,
}

// Digests has the Digest of a click's value in each of Dimensions.
type Digests [len(Dimensions)]uint32

// Digest returns a short hash of a click's value, which is empty if it has none. The name in a
// clickquery.Condition has the same digest as the values that it matches. Digests are stored, so this must never
// change.
func Digest(d clickstats.Dimension, value string) uint32 {
	switch {
	case value == "" && d == clickstats.Referrer:
		value = clickquery.Direct
	case value == "" || strings.EqualFold(value, clickquery.Unknown):
		value = clickquery.Unknown
	case d != clickstats.Variant:
		value = strings.ToLower(value)
	}
	sum := sha256.Sum256([]byte(value))
	return binary.BigEndian.Uint32(sum[:])
}

// CampaignDigest returns a hash of a campaign's name. It is longer than a Digest, so that no two campaigns of a
// workspace ever share one.
func CampaignDigest(name string) uint64 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])
}
