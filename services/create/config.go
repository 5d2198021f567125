package create

import (
	"net/netip"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/sso"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/server/settings"
)

// Config is the part of the settings that the service reads. The flags of the same names describe the fields.
type Config struct {
	BaseURL             flags.Origin
	ConsoleURL          flags.SiteURL
	CodeStrategy        string
	APIAddr             flags.Address
	TrustedProxies      []netip.Prefix
	WebhookAllowPrivate bool
	AuditRetention      time.Duration

	SignIn  SignInConfig
	Scanner ScannerConfig
	CDN     CDNConfig
	Backups BackupConfig
}

// SignInConfig says how people can sign in to the console.
type SignInConfig struct {
	Passwords  bool
	AuthHeader string
	// Provider has no Issuer if there is no single sign-on.
	Provider sso.Config
}

// ScannerConfig chooses the service that scans new destinations.
type ScannerConfig struct {
	SafeBrowsingKey, SafeBrowsingURL string
	SafeBrowsingQuota                int
	WebRiskKey, WebRiskURL           string
}

// CDNConfig names the CDNs from which changed links are purged.
type CDNConfig struct {
	PurgeURL, PurgeToken   string
	CloudFrontDistribution string
}

// BackupConfig configures backups. None are scheduled if To is empty.
type BackupConfig struct {
	To    string
	Every time.Duration
	Keep  int
	// SharedStore is true if other instances may use the store too, so that one must be elected to make each backup.
	SharedStore bool
	// OtherRegions keep click counts that this region's backups do not have.
	OtherRegions []string
}

// NewConfig picks the service's configuration from the settings.
func NewConfig(s *settings.Settings) Config {
	backups := BackupConfig{To: s.BackupTo, Every: s.BackupEvery, Keep: s.BackupKeep, SharedStore: s.Store != settings.StoreEmbedded}
	for _, peer := range s.AnalyticsPeers {
		backups.OtherRegions = append(backups.OtherRegions, peer.Region)
	}
	return Config{
		BaseURL: s.BaseURL, ConsoleURL: s.ConsoleURL, CodeStrategy: s.CodeStrategy, APIAddr: s.APIAddr, TrustedProxies: s.TrustedProxies,
		WebhookAllowPrivate: s.WebhookAllowPrivate, AuditRetention: s.AuditRetention,
		SignIn: SignInConfig{Passwords: s.Passwords, AuthHeader: s.AuthHeader, Provider: sso.Config{
			Issuer: s.OIDCIssuer, ClientID: s.OIDCClientID, ClientSecret: s.OIDCClientSecret, Scopes: s.OIDCScopes,
			GroupsClaim: s.OIDCGroupsClaim, Roles: s.OIDCRole, AdminGroups: s.OIDCAdmin, SessionLifetime: s.OIDCSessionLifetime,
		}},
		Scanner: ScannerConfig{
			SafeBrowsingKey: s.SafeBrowsingKey, SafeBrowsingURL: s.SafeBrowsingURL, SafeBrowsingQuota: s.SafeBrowsingQuota,
			WebRiskKey: s.WebRiskKey, WebRiskURL: s.WebRiskURL,
		},
		CDN:     CDNConfig{PurgeURL: s.CDNPurgeURL, PurgeToken: s.CDNPurgeToken, CloudFrontDistribution: s.CloudFrontDistribution},
		Backups: backups,
	}
}
