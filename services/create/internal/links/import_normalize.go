package links

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// These are the API's limits on a link's texts, in characters.
const (
	maxTitle    = 2048
	maxTag      = 128
	maxTags     = 100
	maxCampaign = 128
	maxCreator  = 128
	maxReason   = 1000
)

// maxImportedCount is the largest count that JSON holds exactly. It leaves ample room in an int64 for further
// clicks.
const maxImportedCount = 1 << 53

// targetDomain is the domain that gets the links of a source domain.
type targetDomain struct {
	domain string
	moved  bool
	// closed names the source domain if it is registered, but the workspace can't add links to it.
	closed string
}

// targetOf treats an unknown domain and another workspace's domain alike, so that the caller can't tell them
// apart.
func (m *importCall) targetOf(given string) targetDomain {
	if given == "" {
		return targetDomain{}
	}
	host, err := domains.NormalizeHost(given)
	if err != nil {
		return targetDomain{moved: true}
	}
	switch d := m.Domains.ForHost([]byte(host)); {
	case d.Name == link.DefaultDomain:
		return targetDomain{moved: host != d.Host}
	case d.UsableBy(m.caller.Workspace):
		return targetDomain{domain: d.Name}
	default:
		return targetDomain{moved: true, closed: d.Name}
	}
}

// normalizeRow checks a row and converts its link to the stored form. The kind, the token and a missing code
// are set later.
func (m *importCall) normalizeRow(row *ImportRow, now time.Time) error {
	l := &row.Link
	if l.Code != "" {
		l.Code = norm.NFC.String(l.Code)
		if err := shortcode.CheckImported(l.Code); err != nil {
			return &FieldError{"code", err.Error()}
		}
		row.alias = l.Kind == link.Alias
	}
	for _, count := range [...]struct {
		field string
		n     int64
	}{{"clicks", l.Import.Clicks}, {"clicks_used", l.Import.ClicksUsed}, {"version", l.Version}} {
		if count.n < 0 || count.n > maxImportedCount {
			return &FieldError{count.field, fmt.Sprintf("must be between 0 and %d", maxImportedCount)}
		}
	}
	// The row's own expiry is given as the old value, so that an expiry in the past is accepted.
	if err := m.normalizeSettings(link.Settings{ExpiresAt: link.TruncateTime(l.ExpiresAt)}, &l.Settings, now); err != nil {
		return err
	}
	row.truncateTexts()
	row.disableIfPasswordLost()

	l.Workspace = m.caller.Workspace
	l.LastWrite = m.write
	l.Version = max(l.Version, 1)
	l.Import.At, l.Import.Version = now, l.Version
	l.CreatedAt = link.TruncateTime(cmp.Or(l.CreatedAt, now))
	l.UpdatedAt = link.TruncateTime(cmp.Or(l.UpdatedAt, l.CreatedAt))
	// Only a workspace admin may name the creator. Any other key could pass its links off as a colleague's.
	if l.CreatedBy == "" || !m.caller.Has(auth.WorkspaceAdmin) {
		l.CreatedBy, l.CreatorUserID = m.caller.Actor(), m.caller.UserID
	}
	l.OwnerID = cmp.Or(m.OwnerID, m.caller.UserID)
	return nil
}

// truncateTexts shortens texts that are too long. That is better than refusing the link.
func (row *ImportRow) truncateTexts() {
	l := &row.Link
	if truncate(&l.Title, maxTitle) {
		row.warn("the title is cut to 2,048 characters")
	}
	if truncate(&l.Campaign, maxCampaign) {
		l.Campaign = strings.TrimSpace(l.Campaign)
		row.warn("the campaign is cut to 128 characters")
	}
	l.Tags = slices.DeleteFunc(slices.Clone(l.Tags), func(tag string) bool { return tag == "" })
	if len(l.Tags) > maxTags {
		l.Tags = l.Tags[:maxTags]
		row.warn("only the first 100 tags are kept")
	}
	shortened := false
	for i := range l.Tags {
		shortened = truncate(&l.Tags[i], maxTag) || shortened
	}
	if shortened {
		row.warn("a tag is cut to 128 characters")
	}
	truncate(&l.CreatedBy, maxCreator)
	truncate(&l.BlockReason, maxReason)
}

// truncate shortens text to that many characters, and reports whether it was longer.
func truncate(text *string, characters int) bool {
	if len(*text) <= characters || utf8.RuneCountInString(*text) <= characters {
		return false
	}
	*text = fmt.Sprintf("%.*s", characters, *text)
	return true
}

// disableIfPasswordLost disables a link whose password can't be imported, since it would otherwise be open to
// everyone.
func (row *ImportRow) disableIfPasswordLost() {
	l := &row.Link
	problem := "the file does not carry"
	if l.PasswordHash != "" && !password.IsSupportedHash(l.PasswordHash) {
		row.unusableHash = l.PasswordHash
		l.PasswordHash = ""
		row.HadPassword = true
		problem = "has a hash that this server can't use"
	}
	if row.HadPassword && l.PasswordHash == "" && row.Password == "" {
		l.Disabled = true
		row.warn("disabled, because it had a password that " + problem + "; set one, then enable the link")
	}
}

func (row *ImportRow) warn(text string) { row.Warnings = append(row.Warnings, text) }
