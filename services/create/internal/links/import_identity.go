package links

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"
	"strconv"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/create/internal/offensive"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
)

const (
	derivedAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	derivedLength   = 11
	placeBytes      = 12
)

// identities derives a row's token and code, so that they are the same in every import without being recorded
// anywhere. The inputs of the derivation are a stored format: if they changed, files that were imported before
// would be imported again.
type identities struct {
	mac       hash.Hash
	workspace string
	buffer    []byte
}

func newIdentities(key []byte, workspace string) *identities {
	return &identities{mac: hmac.New(sha256.New, key), workspace: workspace}
}

// sum returns a keyed hash of its arguments and the workspace. The result is valid until the next call.
func (d *identities) sum(purpose string, parts ...string) []byte {
	d.buffer = append(append(append(d.buffer[:0], purpose...), d.workspace...), 0)
	for _, part := range parts {
		d.buffer = append(binary.AppendUvarint(d.buffer, uint64(len(part))), part...)
	}
	d.mac.Reset()
	d.mac.Write(d.buffer)
	return d.mac.Sum(d.buffer[:0])
}

// identify gives a row its token, and a code if it has none. Rows without a code get the same
// token only if their links would be alike. Creation times and click totals are left out,
// because a spreadsheet or a later export may change them.
func (d *identities) identify(ctx context.Context, row *ImportRow) error {
	l := &row.Link
	if l.Code != "" {
		l.CreateToken = d.codeToken(l.Ref, l.URL)
		return nil
	}
	base := d.baseToken(row)
	parts := []string{string(base[:])}
	for _, s := range distinguishingSettings(l) {
		if s.value != "" {
			parts = append(parts, s.name, s.value)
		}
	}
	if row.Password != "" && l.PasswordHash == "" {
		// The slow hash keeps someone who has a backup from testing password guesses cheaply against the
		// token.
		key, err := password.DeriveKey(ctx, row.Password, slices.Clone(d.sum("s", parts...)))
		if err != nil {
			return err
		}
		parts = append(parts, "password", string(key))
	} else if hash := cmp.Or(l.PasswordHash, row.unusableHash); hash != "" {
		parts = append(parts, "password_hash", hash)
	}
	l.CreateToken = link.Token(d.sum("v", parts...))
	d.nextCode(row)
	return nil
}

// codeToken is the token of a row that has a code.
func (d *identities) codeToken(ref link.Ref, url string) link.Token {
	return link.Token(d.sum("c", ref.Domain, shortcode.Fold(ref.Code), url))
}

// baseToken covers a row's domain, destination, title and tags, and whether it has a password.
// In the first release it was the whole token of a row without a code.
func (d *identities) baseToken(row *ImportRow) link.Token {
	l := &row.Link
	hasPassword := strconv.FormatBool(row.HadPassword || row.Password != "" || l.PasswordHash != "")
	return link.Token(d.sum("u", append([]string{l.Domain, l.URL, l.Title, hasPassword}, slices.Sorted(slices.Values(l.Tags))...)...))
}

// nextCode gives a row that came without a code the next code of the series that is derived from its token.
func (d *identities) nextCode(row *ImportRow) {
	for {
		row.generated++
		sum := d.sum("g", string(row.Link.CreateToken[:]), strconv.Itoa(row.generated))
		var code [derivedLength]byte
		for i := range code {
			code[i] = derivedAlphabet[int(binary.BigEndian.Uint16(sum[2*i:]))%len(derivedAlphabet)]
		}
		row.Link.Code = string(code[:])
		if !offensive.Code(row.Link.Code) {
			return
		}
	}
}

// namedValue is one field of a link as text. The value is empty if the field has its default.
type namedValue struct{ name, value string }

// distinguishingSettings returns the settings that tell two imported links apart, other than the password and
// the fields of baseToken. Tokens are derived from the result, so its names and their order must not change.
func distinguishingSettings(l *link.Link) (values []namedValue) {
	blocked, used := namedValue{name: "blocked"}, namedValue{name: "clicks_used"}
	if l.Blocked() {
		blocked.value = "true"
	}
	if l.MaxClicks != 0 && l.Import.ClicksUsed != 0 {
		used.value = strconv.FormatInt(l.Import.ClicksUsed, 10)
	}
	for _, f := range link.Fields {
		value := namedValue{f.Name, f.Text(&l.Settings)}
		switch f.Name {
		case "url", "title", "tags":
		case "disabled":
			values = append(values, value, blocked)
		case "max_clicks":
			values = append(values, value, used)
		default:
			values = append(values, value)
		}
	}
	return values
}
