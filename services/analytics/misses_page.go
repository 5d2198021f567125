package analytics

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// missRow is a path in the list of unknown paths.
type missRow struct {
	visits     int64
	host, path string
	// storedDomain is empty for the default domain, and in a row that comes from a token.
	storedDomain string
}

// compare gives the order of the list.
func (r missRow) compare(other missRow) int {
	return cmp.Or(cmp.Compare(other.visits, r.visits), cmp.Compare(r.host, other.host), cmp.Compare(r.path, other.path))
}

// token returns the token of the page that follows r. Neither a host nor a path holds a space.
func (r missRow) token() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s %s", r.visits, r.host, r.path))
}

// parseMissToken returns the last row of the page before, or nil for the first page.
func parseMissToken(token string) (*missRow, error) {
	if token == "" {
		return nil, nil
	}
	var r missRow
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		_, err = fmt.Sscanf(string(text), "%d %s %s", &r.visits, &r.host, &r.path)
	}
	if err != nil {
		return nil, rpc.Invalid("page_token", "is not the next_page_token of an earlier page")
	}
	return &r, nil
}
