// Package settings declares the servers' flags and checks their values.
package settings

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/flags"
)

// These are the values of --store and --stream.
const (
	StoreEmbedded = "embedded"
	StoreDynamoDB = "dynamodb"
	StreamLocal   = "local"
	StreamKinesis = "kinesis"
)

// Settings is the same for every server binary, so that one environment serves them all.
// Each binary ignores the settings that it does not need.
//
// The tables of docs/reference/configuration.md are made from these tags, by `make generate`.
type Settings struct {
	// filePlaces has the file and the line of each flag whose value comes from --config.
	filePlaces map[string]string

	Config       string       `placeholder:"FILE" help:"YAML file with settings, whose keys are the names of these flags. A flag or a variable wins over the file."`
	DataDir      string       `default:"./kurz-data" help:"Directory for the embedded stores, clicks that are not counted yet, the generated admin key and ACME certificates."`
	BaseURL      flags.Origin `default:"http://localhost:8080" help:"Scheme and host of short URLs on the default domain, such as https://sho.example. Existing links keep working if it changes."`
	AdminKey     string       `placeholder:"KEY" help:"API key with every permission, of 24 characters or more. One is generated if it is not set."`
	CodeStrategy string       `default:"random" enum:"random,snowflake,blocks" help:"How codes are generated: random, snowflake or blocks."`

	EdgeAddr       flags.Address  `group:"Addresses" default:":8080" help:"Address on which the edge serves redirects over HTTP."`
	EdgeFastPath   bool           `group:"Addresses" default:"true" negatable:"" help:"Answer plain GET and HEAD requests with the edge's own HTTP parser, which is faster. With --no-edge-fast-path, fasthttp handles every request."`
	ConsoleURL     flags.SiteURL  `group:"Addresses" name:"console-url" placeholder:"URL" help:"Public address of the console and the API, such as https://admin.sho.example. It may have a path."`
	APIAddr        flags.Address  `group:"Addresses" name:"api-addr" default:"127.0.0.1:8081" help:"Address on which the REST API and the console are served over HTTP."`
	GRPCAddr       flags.Address  `group:"Addresses" name:"grpc-addr" default:"127.0.0.1:8082" help:"Address on which gRPC is served, for the CLI, programs and the other services."`
	OpsAddr        flags.Address  `group:"Addresses" default:"127.0.0.1:8083" help:"Address on which /metrics, /health/live, /health/ready and /debug/pprof/ are served. They need no key."`
	TrustedProxies []netip.Prefix `group:"Addresses" type:"cidrs" placeholder:"CIDR" help:"Networks or addresses of the proxies whose X-Forwarded-For header is trusted. The header is read from right to left."`

	EdgeTLSAddr   flags.Address `group:"HTTPS at the edge" name:"edge-tls-addr" default:":8443" help:"Address on which the edge serves redirects over HTTPS. It is opened only with --edge-tls-cert or --acme."`
	EdgeTLSCert   string        `group:"HTTPS at the edge" name:"edge-tls-cert" placeholder:"FILE" help:"PEM file with the edge's certificate, followed by its chain. It is reloaded when it changes."`
	EdgeTLSKey    string        `group:"HTTPS at the edge" name:"edge-tls-key" placeholder:"FILE" help:"PEM file with the private key of --edge-tls-cert. It is reloaded when it changes."`
	EdgeConsole   bool          `group:"HTTPS at the edge" default:"true" negatable:"" help:"In kurz serve, also serve the console, REST and gRPC on --edge-tls-addr, under the host name of --console-url. Use --no-edge-console if a proxy serves that URL."`
	ACME          bool          `group:"HTTPS at the edge" name:"acme" help:"Get certificates by ACME, for the hosts of --base-url and --console-url and the registered domains. Turning it on accepts the terms of service of the certificate authority (CA)."`
	ACMEEmail     string        `group:"HTTPS at the edge" name:"acme-email" placeholder:"ADDRESS" help:"Contact address to give the CA."`
	ACMEDirectory string        `group:"HTTPS at the edge" name:"acme-directory" default:"https://acme-v02.api.letsencrypt.org/directory" help:"URL of the CA's ACME directory. The default is that of Let's Encrypt."`
	ACMECA        string        `group:"HTTPS at the edge" name:"acme-ca" placeholder:"FILE" help:"PEM file with the root certificates to trust for --acme-directory instead of the system's. Use it for a private CA."`

	Passwords           bool             `group:"Signing in" default:"true" negatable:"" help:"Let people set a password and sign in with it. With --no-passwords, they can only use single sign-on, the proxy's header or a key."`
	OIDCIssuer          string           `group:"Signing in" name:"oidc-issuer" placeholder:"URL" help:"Issuer of an OpenID Connect provider, which turns on single sign-on. Register the console's /sign-in/oidc/callback with it."`
	OIDCClientID        string           `group:"Signing in" name:"oidc-client-id" placeholder:"ID" help:"The client id that the provider gave kurz."`
	OIDCClientSecret    string           `group:"Signing in" name:"oidc-client-secret" placeholder:"SECRET" help:"The client secret that the provider gave kurz. A public client has none."`
	OIDCRole            []auth.GroupRole `group:"Signing in" name:"oidc-role" placeholder:"GROUP=WORKSPACE_ID:ROLE" help:"Gives the people in a group the role viewer, member, editor or admin in a workspace, at each sign-in. It can be repeated."`
	OIDCAdmin           []string         `group:"Signing in" name:"oidc-admin" placeholder:"GROUP" help:"Makes the people in a group server admins, at each sign-in. It can be repeated."`
	OIDCGroupsClaim     string           `group:"Signing in" name:"oidc-groups-claim" default:"groups" help:"The claim that lists a person's groups."`
	OIDCScopes          []string         `group:"Signing in" name:"oidc-scopes" placeholder:"SCOPE" help:"Scopes to request besides openid. By default they are email and profile, and groups if the provider offers it."`
	OIDCSessionLifetime time.Duration    `group:"Signing in" name:"oidc-session-lifetime" default:"24h" help:"How long a single sign-on session lasts. Groups are read again only when a person signs in."`
	AuthHeader          string           `group:"Signing in" placeholder:"NAME" help:"Header in which a proxy gives the e-mail address of the person it has signed in. Only the console believes it, and only from --trusted-proxies."`

	Store         string        `group:"Storage" default:"${store}" enum:"embedded,dynamodb" help:"Where links and counts are stored: embedded or dynamodb. The provision command and the three service binaries use dynamodb."`
	Stream        string        `group:"Storage" default:"${stream}" enum:"local,kinesis" help:"How clicks reach analytics: local or kinesis. The provision command and the three service binaries use kinesis."`
	TablePrefix   string        `group:"Storage" default:"kurz" help:"Prefix of the DynamoDB table names and of the Redis keys."`
	StreamName    string        `group:"Storage" default:"kurz-clicks" help:"Name of the Kinesis stream."`
	StreamShards  int           `group:"Storage" default:"4" help:"Number of shards with which the provision command creates the Kinesis stream."`
	FlushInterval time.Duration `group:"Storage" default:"10s" help:"How often analytics stores the counts of the clicks that it reads from Kinesis. A shorter interval raises the DynamoDB bill."`
	SpillSize     flags.Size    `group:"Storage" default:"1GiB" help:"Disk space that an edge may fill with clicks while Kinesis is down. When it is full, new clicks are dropped."`
	DiskReserve   flags.Size    `group:"Storage" default:"256MiB" help:"The embedded store refuses writes when less disk space than this is free, so that redirects keep working. At most a quarter of the disk is reserved; 0 reserves nothing."`

	AuditRetention time.Duration `group:"Storage" default:"0s" help:"How long the audit log keeps an event, such as 8760h for a year; 0s keeps events forever."`

	BackupTo    string        `group:"Backups" placeholder:"DIR|s3://BUCKET/PREFIX" help:"Where to store scheduled backups. If it is not set, none are made."`
	BackupEvery time.Duration `group:"Backups" default:"24h" help:"How often to make a backup. One is made at startup, unless the newest backup is more recent than this."`
	BackupKeep  int           `group:"Backups" default:"7" help:"How many scheduled backups to keep. Older ones are deleted after a new one has been verified."`

	CacheSize    flags.Size    `group:"Caches" default:"256MiB" help:"Memory for an edge's own cache. A link takes about 130 bytes plus its URL."`
	RedisURL     string        `group:"Caches" placeholder:"URL" help:"URL of a Redis for the shared cache and the rate limits. It can be a single node, a cluster or sentinels."`
	RedisTimeout time.Duration `group:"Caches" default:"8ms" help:"How long an edge waits for Redis."`
	StoreTimeout time.Duration `group:"Caches" default:"2s" help:"How long an edge waits for one read of the store."`

	KeyRate       int `group:"API rates" default:"12000" help:"Calls a minute that each key may make, except the admin key; 0 is no limit. Each row of a batch or an import counts as a call."`
	WorkspaceRate int `group:"API rates" default:"60000" help:"Calls a minute that each workspace may make, counted as for --key-rate; 0 is no limit."`
	AliasRate     int `group:"API rates" default:"1200" help:"Aliases a minute that each workspace may request; 0 is no limit."`

	Blocklist         string `group:"Abuse" placeholder:"FILE" help:"File with the hosts or URLs that links may not lead to, one on each line. It is reloaded when it changes."`
	SafeBrowsingKey   string `group:"Abuse" placeholder:"KEY" help:"Google Safe Browsing API key for scanning new destinations. Google allows only non-commercial use; otherwise use --web-risk-key."`
	SafeBrowsingURL   string `group:"Abuse" name:"safe-browsing-url" default:"https://safebrowsing.googleapis.com" help:"Base URL of the Safe Browsing API (v5). It is called only if there is a key."`
	SafeBrowsingQuota int    `group:"Abuse" default:"10000" help:"Requests a day that one create instance may send to Safe Browsing, 500 or more. Lookups are batched to stay within it."`
	WebRiskKey        string `group:"Abuse" placeholder:"KEY" help:"Google Web Risk API key for scanning new destinations, instead of --safe-browsing-key. Google allows commercial use, and bills each lookup beyond a free allowance."`
	WebRiskURL        string `group:"Abuse" name:"web-risk-url" default:"https://webrisk.googleapis.com" help:"Base URL of the Web Risk API. It is called only if there is a key."`

	GeoIPDB          string        `group:"Analytics" name:"geoip-db" placeholder:"FILE" help:"An .mmdb database, such as MaxMind's or IPinfo's, for stats and rules by country. It is read at startup."`
	CountryHeader    string        `group:"Analytics" placeholder:"NAME" help:"Header in which a trusted proxy names the visitor's country. By default the headers of Cloudflare and CloudFront are used."`
	Archive          string        `group:"Analytics" placeholder:"on|off|DIR|s3://BUCKET/PREFIX" help:"Where to keep raw clicks, as Parquet files. Filtered stats and the list of clicks need them. on means raw-clicks/ in the data directory of the embedded store, and is the default if that folder exists, as it does in a new data directory. Otherwise the default is off."`
	ArchiveMaxSize   *flags.Size   `group:"Analytics" placeholder:"SIZE" help:"The most that the archive's files may take; the oldest days are deleted first, and 0 means no limit. In the data directory the default is 10GiB, or a quarter of the disk if that is less. Elsewhere it is 0."`
	ArchiveScanLimit int64         `group:"Analytics" default:"50000000" placeholder:"CLICKS" help:"The most raw clicks that one request for filtered stats may read in a region."`
	ArchiveRetention time.Duration `group:"Analytics" default:"9600h" help:"How long the archive keeps a day's clicks (9600h is 400 days); 0s keeps them forever."`

	Region          string        `group:"Regions" placeholder:"NAME" help:"Name of this region. The default is the AWS SDK's region, or else local."`
	FallbackRegions []string      `group:"Regions" placeholder:"REGION" help:"Regions whose replicas are read, in this order, when this region's replica fails."`
	HomeRegion      string        `group:"Regions" placeholder:"REGION" help:"The region that takes all writes, for eventually consistent global tables. Leave it unset for strongly consistent ones."`
	HedgeDelay      time.Duration `group:"Regions" default:"30ms" help:"How long a read of a link may take before a second read is sent; 0s never sends one."`
	AnalyticsPeers  []flags.Peer  `group:"Regions" placeholder:"REGION=HOST:PORT" help:"gRPC addresses of the analytics services in the other regions."`

	StoreConcurrency int           `group:"Overload and stopping" default:"256" help:"Maximum number of reads of the store that an edge has in flight."`
	MissRate         int           `group:"Overload and stopping" default:"1800" help:"Unknown codes a minute that one IP address (or IPv6 /64) may request from an edge; 0 is no limit."`
	MaxConnections   int           `group:"Overload and stopping" default:"50000" help:"Maximum number of connections that an edge keeps open, for HTTP and HTTPS together."`
	CreateRate       int           `group:"Overload and stopping" default:"6000000" help:"Links a minute that all keys together may create in a region; 0 is no limit."`
	DrainDelay       time.Duration `group:"Overload and stopping" default:"2s" help:"How long to keep serving after SIGTERM, while reporting not ready."`

	WebhookAllowPrivate    bool          `group:"Webhooks and CDNs" help:"Let webhooks reach loopback and private addresses."`
	CDNMaxAge              time.Duration `group:"Webhooks and CDNs" name:"cdn-max-age" default:"0s" help:"How long a CDN may cache a plain link's redirect, up to 5m; 0s forbids caching. Clicks that the CDN answers are not counted."`
	CDNPurgeURL            string        `group:"Webhooks and CDNs" name:"cdn-purge-url" placeholder:"URL" help:"URL to which the short URLs of changed links are posted, so that a CDN can purge them."`
	CDNPurgeToken          string        `group:"Webhooks and CDNs" name:"cdn-purge-token" placeholder:"TOKEN" help:"A bearer token for --cdn-purge-url."`
	CloudFrontDistribution string        `group:"Webhooks and CDNs" name:"cloudfront-distribution" placeholder:"ID" help:"CloudFront distribution in which changed links are invalidated."`

	CreateAddr    []flags.Address `group:"Between services" placeholder:"HOST:PORT" help:"gRPC addresses of the create service. All DNS records of a host name are used."`
	AnalyticsAddr []flags.Address `group:"Between services" placeholder:"HOST:PORT" help:"gRPC addresses of the analytics service. All DNS records of a host name are used. An edge needs them only to warm its cache."`
	ServiceKey    string          `group:"Between services" placeholder:"KEY" help:"Secret with which the services authenticate to each other when mutual TLS is off. It must differ from the admin key."`
	TLSCert       string          `group:"Between services" name:"tls-cert" placeholder:"FILE" help:"Serve gRPC over TLS with this PEM certificate, which is read at startup. For redirects, see --edge-tls-cert."`
	TLSKey        string          `group:"Between services" name:"tls-key" placeholder:"FILE" help:"PEM file with the private key of --tls-cert."`
	TLSCA         string          `group:"Between services" name:"tls-ca" placeholder:"FILE" help:"PEM file with the root certificates that verify the other services' certificates."`
	MutualTLS     bool            `group:"Between services" name:"mutual-tls" help:"Present --tls-cert to other services, and accept a caller as a service if --tls-ca verifies its certificate."`

	LogLevel  slog.Level `group:"Logs" default:"info" help:"The lowest level that is logged: debug, info, warn or error."`
	LogFormat string     `group:"Logs" default:"text" enum:"text,json" help:"How logs are written to standard error: text or json."`
}
