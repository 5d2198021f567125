// Package create is the service that keeps links, workspaces, accounts, keys, domains and events, and
// hosts the REST gateway and the console.
package create

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/changefeed"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/erasure"
	"github.com/kurz-links/kurz/services/create/internal/events"
	"github.com/kurz-links/kurz/services/create/internal/importedclicks"
	"github.com/kurz-links/kurz/services/create/internal/limitcounter"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/members"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/process"
	"github.com/kurz-links/kurz/services/internal/cache"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/blocklist"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// CacheTimeout is how long create waits for the shared cache. It is far longer than an edge's timeout, because
// a write that times out can invalidate the whole cache.
const CacheTimeout = 250 * time.Millisecond

// Parts holds the service's dependencies.
type Parts struct {
	Stores    store.Stores
	Region    string
	Shared    cache.Shared
	Users     Users
	Domains   *domains.Registry
	Blocklist *blocklist.List
	// Analytics gives click totals to lists and exports.
	Analytics grpc.ClientConnInterface
}

// Service is the running service.
type Service struct {
	process  *process.Process
	config   Config
	self     *rpc.Local
	control  store.Documents
	accounts *accounts.Service
	reports  *reports.Service
	peer     *peerServer
	imported *importedClicksServer
	// listening is the URL of --api-addr, once it is open.
	listening atomic.Pointer[string]
}

// Register adds the service to server, and starts its background work.
func Register(ctx context.Context, p *process.Process, config Config, server *rpc.Server, parts Parts) (*Service, error) {
	if err := store.CheckRestored(ctx, parts.Stores.Control); err != nil {
		return nil, err
	}
	imported := importedclicks.New(parts.Stores.Links, parts.Stores.State, p.Log)
	service := &links.Service{
		Control:   parts.Stores.Control,
		Codes:     codeSource(config.CodeStrategy, parts.Stores.Control),
		Domains:   parts.Domains,
		People:    control.NewDirectory(parts.Stores.Control),
		Counters:  limitcounter.New(parts.Stores.Control),
		Blocklist: parts.Blocklist,
		Written:   imported.Changed,
		Region:    parts.Region,
		Now:       time.Now,
	}
	counts := peerv1.NewCountsServiceClient(parts.Analytics)
	erasures := &erasure.Service{
		Control: parts.Stores.Control, Links: service, Counts: counts, DropOverwritten: parts.Stores.RequestScrub,
		ForgetImported: imported.Forget, SettleTime: events.SettleTime, Log: p.Log,
	}
	eventLog, err := newEvents(ctx, config, service, erasures, p.Log)
	if err != nil {
		return nil, err
	}
	teams := control.New(control.Options{
		Control:  parts.Stores.Control,
		Domains:  parts.Domains,
		LastUse:  parts.Users.lastUse,
		AdminKey: parts.Users.admin,
		CheckURL: service.Destination,
		Recount:  service.Recount,
		Erase:    erasures.EraseWorkspace,
		Audit:    eventLog.RecordControlChange,
		Log:      p.Log,
	})
	record := alsoTelling(imported, eventLog.RecordSkippingImports)
	changes := changefeed.New(store.WithoutRestored(parts.Stores.Changes), parts.Stores.State, parts.Shared, record, p.Log)
	// These fields are set last, because the event log and the control service themselves depend on service.
	service.Links, service.Workspace = changes.Announcing(parts.Stores.Links), teams.Workspace

	s := &Service{process: p, config: config, self: server.Self(), control: parts.Stores.Control}
	s.accounts = s.newAccounts(parts.Users, teams, eventLog)
	erasures.Events, erasures.Teams, erasures.Accounts, erasures.OverwriteCache = eventLog, teams, s.accounts, changes.Overwrite
	s.reports = s.newReports(parts, service, teams, eventLog)
	erasures.Reports = s.reports
	kurzv1.RegisterReportServiceServer(server, s.reports)
	kurzv1.RegisterMemberServiceServer(server, &members.Service{
		Accounts: s.accounts, Erase: erasures.ErasePerson, InvitationURL: s.invitationURL, Memberships: teams.Memberships,
	})

	api := &linkServer{links: service, erasures: erasures, counts: counts, origin: config.BaseURL, log: p.Log}
	kurzv1.RegisterLinkServiceServer(server, api)
	kurzv1.RegisterTransferServiceServer(server, &transferServer{api: api, audit: eventLog.RecordControlChange, rates: s.self.Rates})
	kurzv1.RegisterControlServiceServer(server, teams)
	kurzv1.RegisterEventServiceServer(server, eventLog)
	s.peer = &peerServer{links: service, feed: changes, users: parts.Users, domains: parts.Domains}
	peerv1.RegisterPeerServiceServer(server, s.peer)
	peerv1.RegisterPathServiceServer(server, &pathServer{links: service})
	s.imported = &importedClicksServer{counter: imported}
	peerv1.RegisterImportedClicksServiceServer(server, s.imported)

	// The outbox may use the disk's reserve. Otherwise a delivery could not be recorded on a nearly full disk,
	// and would be sent repeatedly.
	p.Go("process the outbox", func(ctx context.Context) error { return eventLog.Run(store.UseDiskReserve(ctx)) })
	p.Go("relay changes", changes.Run)
	p.Go("add up imported clicks", imported.Run)
	p.Go("finish erasures", erasures.Run)
	p.Go("expire audit events", func(ctx context.Context) error {
		eventLog.ExpireEvents(store.UseDiskReserve(ctx), teams.WorkspaceIDs)
		return nil
	})
	p.Go("build indexes", func(ctx context.Context) error {
		parts.Stores.Indexer.BuildIndexes(ctx, p.Log)
		return nil
	})
	p.Go("sweep claims", func(ctx context.Context) error {
		service.SweepClaims(ctx, p.Log)
		return nil
	})
	return s, registerBackups(ctx, p, config.Backups, server, parts)
}
