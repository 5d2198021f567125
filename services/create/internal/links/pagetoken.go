package links

import (
	"encoding/base64"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// A page token is an envelope in Base64. Its version says what it holds.
const (
	// cursorTokenVersion holds a store's cursor.
	cursorTokenVersion = 1
	// namedTokenVersion holds how many of the links that a query names have been returned, as a uvarint.
	namedTokenVersion = 2
	// tagTokenVersion holds the last tag that was returned.
	tagTokenVersion = 3
)

var errPageToken = &FieldError{"page_token", "is not the next_page_token of an earlier page; leave it out to start over"}

func sealToken(version byte, payload []byte) string {
	return base64.RawURLEncoding.EncodeToString(envelope.Seal(version, payload))
}

func openToken(token string) (version byte, payload []byte, err error) {
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		payload, err = envelope.Open(tagTokenVersion, sealed)
	}
	if err != nil {
		return 0, nil, errPageToken
	}
	return envelope.Version(sealed), payload, nil
}
