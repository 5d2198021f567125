// Package events turns changes into audit rows, webhook deliveries, CDN purges and scans.
package events

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/create/internal/events/webhook"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Options configures Events.
type Options struct {
	Control store.Documents
	Region  string
	// Render returns a link as the API shows it. It does no I/O and leaves out the password.
	Render          func(*link.Link) *kurzv1.Link
	WorkspaceExists func(ctx context.Context, id string) (bool, error)
	// FindLink returns the link that a user means by a host and a code, whoever owns it, or store.ErrNotFound.
	FindLink func(ctx context.Context, domain, code string) (link.Link, error)
	Purges   Purges
	// Retention is how long the audit log keeps an event, or 0 for ever.
	Retention time.Duration
	// AllowPrivate lets webhooks reach loopback and private addresses.
	AllowPrivate bool
	// Purge removes links from a CDN, and Scan checks their destinations. Each may be nil. They get up to 500
	// distinct refs and may be called concurrently. After an error, which is logged, they are called again.
	Purge, Scan func(ctx context.Context, refs []link.Ref) error
	Log         *slog.Logger
}

// Events records changes, acts on them, and serves kurz.v1.EventService.
type Events struct {
	kurzv1.UnimplementedEventServiceServer

	opts      Options
	audit     *audit.Log
	outbox    *outbox.Outbox
	hooks     *webhook.Registry
	sender    *webhook.Sender
	history   *webhook.History
	directory *control.Directory

	recorded, lost *atomic.Int64
}

// New returns an Events. It can record changes at once, but only runs their jobs while Run runs.
func New(opts Options) *Events { return newEvents(opts, outbox.DefaultTiming()) }

func newEvents(opts Options, timing outbox.Timing) *Events {
	series := func(outcome string) *atomic.Int64 {
		return telemetry.Counter("kurz.create.events", "Changes handed to the audit log, repeats included, by outcome.",
			attribute.String("outcome", outcome))
	}
	e := &Events{
		opts:      opts,
		audit:     audit.New(opts.Control),
		hooks:     webhook.NewRegistry(opts.Control),
		sender:    webhook.NewSender(opts.AllowPrivate),
		history:   webhook.NewHistory(opts.Control, opts.Log),
		directory: control.NewDirectory(opts.Control),
		recorded:  series("recorded"),
		lost:      series("lost"),
	}
	e.audit.Retention = opts.Retention
	e.outbox = outbox.New(outbox.Options{
		Docs: opts.Control, Region: opts.Region, Handlers: e.handlers(), Timing: timing, Now: time.Now, Log: opts.Log,
	})
	return e
}

// Run processes the outbox until ctx ends, and then returns nil. It keeps going when the store fails.
func (e *Events) Run(ctx context.Context) error {
	defer e.sender.Close()
	var history sync.WaitGroup
	defer history.Wait()
	history.Go(func() { e.history.Run(ctx) })
	e.outbox.Run(ctx)
	return nil
}
