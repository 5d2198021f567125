package settings

import (
	"errors"
	"fmt"
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

const (
	minAdminKey = 24
	maxKey      = 1024
)

// awsName matches the names that both DynamoDB and Kinesis allow, and leaves room for a table's suffix.
var awsName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// Validate reports every invalid value, with the name of its flag.
func (s *Settings) Validate() error {
	var problems []error
	require := func(ok bool, flag, rule string) {
		if ok {
			return
		}
		name := flags.Name(flag)
		if at := s.filePlaces[flag]; at != "" {
			name = at + ": " + flag
		}
		problems = append(problems, fmt.Errorf("%s: %s", name, rule))
	}
	const (
		keyRule  = "must be at most 1,024 bytes, with no control character and no space at either end"
		nameRule = `must be 1 to 128 letters, digits, "_", "-" or "."`
	)
	require(s.DataDir != "", "data-dir", "must name a directory")
	require(s.AdminKey == "" || utf8.RuneCountInString(s.AdminKey) >= minAdminKey, "admin-key", "must be 24 characters or more")
	require(fitsHeader(s.AdminKey), "admin-key", keyRule)
	require(fitsHeader(s.ServiceKey), "service-key", keyRule)
	require(s.ServiceKey == "" || s.ServiceKey != s.AdminKey, "service-key", "must differ from the admin key")
	require(awsName.MatchString(s.TablePrefix), "table-prefix", nameRule)
	require(awsName.MatchString(s.StreamName), "stream-name", nameRule)
	require(s.StreamShards >= 1 && s.StreamShards <= 10_000, "stream-shards", "must be between 1 and 10,000")
	require(s.FlushInterval >= 10*time.Millisecond && s.FlushInterval <= time.Hour, "flush-interval", "must be between 10ms and 1h")
	require(s.SpillSize >= 1<<20, "spill-size", "must be at least 1MiB")
	require(s.BackupEvery >= time.Second, "backup-every", "must be at least 1s")
	require(s.BackupKeep >= 1, "backup-keep", "must be at least 1")
	require(s.CacheSize >= 1<<20, "cache-size", "must be at least 1MiB")
	require(s.RedisTimeout > 0, "redis-timeout", "must be more than zero")
	require(s.StoreTimeout > 0, "store-timeout", "must be more than zero")
	require(s.Region == "" || awsName.MatchString(s.Region), "region", nameRule)
	require(!slices.ContainsFunc(s.FallbackRegions, func(r string) bool { return !awsName.MatchString(r) }), "fallback-regions", "must be AWS regions, such as eu-west-1,us-east-1")
	require(s.HomeRegion == "" || awsName.MatchString(s.HomeRegion), "home-region", "must be an AWS region, such as eu-west-1")
	require(s.HedgeDelay >= 0, "hedge-delay", "must not be negative")
	require(s.StoreConcurrency >= 1, "store-concurrency", "must be at least 1")
	require(s.MissRate >= 0, "miss-rate", "must not be negative")
	require(s.MaxConnections >= 1, "max-connections", "must be at least 1")
	require(s.CreateRate >= 0, "create-rate", "must not be negative")
	require(s.DrainDelay >= 0 && s.DrainDelay <= 10*time.Minute, "drain-delay", "must be between 0s and 10m")
	require(s.SafeBrowsingQuota >= 500, "safe-browsing-quota", "must be at least 500")
	require(s.SafeBrowsingKey == "" || s.WebRiskKey == "", "web-risk-key", "can't be used with --safe-browsing-key; choose one")
	require(s.CountryHeader == "" || awsName.MatchString(s.CountryHeader), "country-header", nameRule)
	require(!s.archiveIsOn() || s.Store == StoreEmbedded, "archive", "can be on only with the embedded store; give a directory or a bucket that all instances share")
	require(s.ArchiveScanLimit >= 1, "archive-scan-limit", "must be at least 1")
	require(s.ArchiveRetention == 0 || s.ArchiveRetention >= 24*time.Hour, "archive-retention", "must be 0s, or at least 24h")
	require(s.AuditRetention == 0 || s.AuditRetention >= time.Second, "audit-retention", "must be 0s, or at least 1s")
	require(s.KeyRate >= 0, "key-rate", "must not be negative")
	require(s.WorkspaceRate >= 0, "workspace-rate", "must not be negative")
	require(s.AliasRate >= 0, "alias-rate", "must not be negative")
	require(s.CDNMaxAge == 0 || s.CDNMaxAge >= time.Second && s.CDNMaxAge <= 5*time.Minute, "cdn-max-age", "must be 0s, or between 1s and 5m")
	require((s.TLSCert == "") == (s.TLSKey == ""), "tls-cert", "must be given together with --tls-key")
	require(!s.MutualTLS || s.TLSCert != "" && s.TLSCA != "", "mutual-tls", "needs --tls-cert, --tls-key and --tls-ca")
	require((s.EdgeTLSCert == "") == (s.EdgeTLSKey == ""), "edge-tls-cert", "must be given together with --edge-tls-key")
	require(!s.ACME || s.EdgeTLSCert == "", "acme", "can't be used with --edge-tls-cert; choose one")
	require(!s.ACME || domains.IsDNSName(s.BaseURL.Host), "acme", "needs a --base-url with a domain name, such as https://sho.example")
	const ownName = "; give the console a host name of its own, such as https://admin.sho.example"
	if console := s.ConsoleURL; console.Origin.Host == s.BaseURL.Host && s.wantsConsoleAtEdge() {
		require(false, "console-url", "has the host of --base-url, where the edge serves short links"+ownName+", or use a proxy and --no-edge-console")
	} else {
		require(console.String() != s.BaseURL.URL, "console-url", "is the same as --base-url"+ownName+", or a path behind a proxy")
	}
	require(s.ACMEEmail == "" || isEmail(s.ACMEEmail), "acme-email", "must be one address, such as ops@example.com")
	require(isHTTPS(s.ACMEDirectory), "acme-directory", "must be an https:// URL without credentials")
	require(s.OIDCIssuer == "" || isIssuer(s.OIDCIssuer), "oidc-issuer", "must be an https:// URL, or an http:// one on this machine, with no query")
	require((s.OIDCIssuer == "") == (s.OIDCClientID == ""), "oidc-issuer", "must be given together with --oidc-client-id")
	require(s.OIDCIssuer != "" || len(s.OIDCRole)+len(s.OIDCAdmin)+len(s.OIDCClientSecret) == 0, "oidc-issuer", "is needed by the other --oidc flags")
	require(s.OIDCGroupsClaim != "", "oidc-groups-claim", "must name a claim")
	require(s.OIDCSessionLifetime >= time.Minute && s.OIDCSessionLifetime <= 720*time.Hour, "oidc-session-lifetime", "must be between 1m and 720h")
	require(s.AuthHeader == "" || awsName.MatchString(s.AuthHeader), "auth-header", nameRule)
	require(s.AuthHeader == "" || len(s.TrustedProxies) > 0, "auth-header", "needs --trusted-proxies, because anybody else could send the header")
	return errors.Join(problems...)
}

func fitsHeader(key string) bool {
	return len(key) <= maxKey && strings.TrimSpace(key) == key && !strings.ContainsFunc(key, unicode.IsControl)
}

func isEmail(text string) bool {
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text
}

func isHTTPS(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Hostname() != "" && u.User == nil
}

// isIssuer allows plain HTTP only on loopback, because the provider's signing keys are fetched from the issuer.
func isIssuer(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.RawQuery != "" || u.Fragment != "" || u.User != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return isHTTPS(text) || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}
