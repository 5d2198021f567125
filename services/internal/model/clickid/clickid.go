// Package clickid makes and reads the ids that a link with track_conversions adds to its destination.
//
// An id holds all that a conversion is counted by, so the edge stores nothing for it. It is unpadded base64url of:
//
//	version     1 byte
//	day         2 bytes: days since 1970
//	nonce       12 random bytes
//	ciphertext  AES-256-GCM of the minute of the day, the campaign, the digests, and the link's name
//
// Each day has its own key, because one key is safe for only about four billion random nonces.
package clickid

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	// Parameter is the name of the id in a destination's query.
	Parameter = "kurz_id"
	// KeyPurpose derives the Key from the deployment's secret.
	KeyPurpose = "click id"

	version     = 1
	headerBytes = 3
	fixedBytes  = 2 + 8 + 4*len(Dimensions)
)

// ErrInvalid means that an id was not made with this key, or has been changed since.
var ErrInvalid = errors.New("not a click id of this server")

// Click is what an id holds. Stats only ever compare a campaign or a dimension with a name that they already have,
// so an id has hashes of those, which keep it short.
type Click struct {
	Minute clickstats.Minute
	Link   link.Ref
	// Campaign is a CampaignDigest.
	Campaign uint64
	Digests  Digests
	// Serial is a random number that tells this click from all others. Seal ignores it, and Open sets it.
	Serial uint64
}

// Key is the secret that ids are encrypted and authenticated with.
type Key []byte

// Seal returns a new id for c.
func (k Key) Seal(c *Click) string {
	header := binary.BigEndian.AppendUint16([]byte{version}, uint16(c.Minute/clickstats.Day))
	plain := binary.BigEndian.AppendUint16(make([]byte, 0, 64), uint16(c.Minute%clickstats.Day))
	plain = binary.BigEndian.AppendUint64(plain, c.Campaign)
	for _, digest := range c.Digests {
		plain = binary.BigEndian.AppendUint32(plain, digest)
	}
	plain = append(plain, clickstats.LinkName(c.Link)...)
	return base64.RawURLEncoding.EncodeToString(k.cipherFor(header).Seal(header, nil, plain, nil))
}

// Open returns the click of an id, or ErrInvalid.
func (k Key) Open(id string) (Click, error) {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	// The decoder skips line breaks and ignores unused bits, but an id has only one spelling.
	if err != nil || len(raw) < headerBytes || raw[0] != version || base64.RawURLEncoding.EncodeToString(raw) != id {
		return Click{}, ErrInvalid
	}
	header, sealed := raw[:headerBytes], raw[headerBytes:]
	plain, err := k.cipherFor(header).Open(nil, nil, sealed, nil)
	if err != nil || len(plain) < fixedBytes {
		return Click{}, ErrInvalid
	}
	day, minute := binary.BigEndian.Uint16(header[1:]), binary.BigEndian.Uint16(plain)
	c := Click{
		Minute:   clickstats.Minute(day)*clickstats.Day + clickstats.Minute(minute),
		Link:     clickstats.ParseLinkName(string(plain[fixedBytes:])),
		Campaign: binary.BigEndian.Uint64(plain[2:]),
		Serial:   binary.BigEndian.Uint64(sealed),
	}
	for i := range c.Digests {
		c.Digests[i] = binary.BigEndian.Uint32(plain[10+4*i:])
	}
	return c, nil
}

// cipherFor derives a key from the header, which thereby is authenticated too.
func (k Key) cipherFor(header []byte) cipher.AEAD {
	mac := hmac.New(sha256.New, k)
	mac.Write(header)
	block, err := aes.NewCipher(mac.Sum(nil))
	if err != nil {
		panic(err) // Only a key of the wrong length can cause this.
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // Only a cipher other than AES can cause this.
	}
	return aead
}
