package reports

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"strings"
)

// A token has three parts: a hash of the workspace's id, the report's id without its prefix, and a secret of 130
// bits. The first two lead to the stored report in one read, with no index to keep up. This is a stored format.
const (
	idPrefix = "rep_"

	workspaceHashLength = 16
	idLength            = 12
	secretLength        = 26
)

var (
	tokenPattern = regexp.MustCompile(fmt.Sprintf(`^([a-z2-7]{%d})([a-z2-7]{%d})[a-z2-7]{%d}$`, workspaceHashLength, idLength, secretLength))
	idPattern    = regexp.MustCompile(fmt.Sprintf(`^%s[a-z2-7]{%d}$`, idPrefix, idLength))
)

// digest returns a hash of texts, as length letters and digits.
func digest(length int, texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:length])
}

func hashWorkspace(id string) string { return digest(workspaceHashLength, id) }

// deriveID gives every repeat of a request the same id.
func deriveID(requestID string, r *report) string {
	settings := fmt.Sprint(r.ShowRevenue, r.HideTopLinks, r.ExpiresAt.UnixMicro())
	return idPrefix + digest(idLength, requestID, r.CreatedBy, r.Campaign, r.Tag, r.Code, r.Domain, settings)
}

// deriveToken gives every repeat of a request the same token, for as long as its report is stored. A repeat after a
// revocation gets a new salt, so it can't bring the revoked URL back.
func deriveToken(requestID string, e *entry) string {
	return hashWorkspace(e.Value.Workspace) + strings.TrimPrefix(e.ID, idPrefix) + digest(secretLength, requestID, e.Value.Salt)
}

func hashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// parseToken returns where the report of a token would be stored.
func parseToken(token string) (workspaceHash, id string, ok bool) {
	parts := tokenPattern.FindStringSubmatch(token)
	if parts == nil {
		return "", "", false
	}
	return parts[1], idPrefix + parts[2], true
}
