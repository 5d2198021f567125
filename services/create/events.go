package create

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/cdn"
	"github.com/kurz-links/kurz/services/create/internal/events"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/scan"
	"github.com/kurz-links/kurz/services/internal/base/awsconfig"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// newEvents returns the event log, with the scanner and the CDNs that the settings name.
func newEvents(ctx context.Context, config Config, service *links.Service, purges events.Purges, log *slog.Logger) (*events.Events, error) {
	options := events.Options{
		Control:      service.Control,
		Region:       service.Region,
		Purges:       purges,
		Retention:    config.AuditRetention,
		AllowPrivate: config.WebhookAllowPrivate,
		Log:          log,
		// An event shows the state that the link had at the time of the change.
		Render: func(l *link.Link) *kurzv1.Link { return fromLink(l, config.BaseURL, l.UpdatedAt) },
		FindLink: func(ctx context.Context, domain, code string) (link.Link, error) {
			return service.Find(ctx, links.Name{Domain: domain, Code: code})
		},
		WorkspaceExists: func(ctx context.Context, id string) (bool, error) {
			_, err := service.Workspace(ctx, id)
			if errors.Is(err, store.ErrNotFound) {
				return false, nil
			}
			return err == nil, err
		},
	}
	scanner, err := openScanner(config.Scanner, log)
	if err != nil {
		return nil, err
	}
	if scanner != nil {
		options.Scan = func(ctx context.Context, refs []link.Ref) error { return service.Scan(ctx, scanner, refs) }
	}

	purgers, err := openPurgers(ctx, config.CDN, log)
	if err != nil {
		return nil, err
	}
	if len(purgers) > 0 {
		options.Purge = func(ctx context.Context, refs []link.Ref) (err error) {
			urls := make([]string, len(refs))
			for i, ref := range refs {
				urls[i] = shortURL(ref, config.BaseURL)
			}
			for _, purger := range purgers {
				err = errors.Join(err, purger.Purge(ctx, urls))
			}
			return err
		}
	}
	return events.New(options), nil
}

// openScanner returns nil if no scanning service has a key.
func openScanner(c ScannerConfig, log *slog.Logger) (scanner scan.Scanner, err error) {
	switch {
	case c.SafeBrowsingKey != "":
		if scanner, err = scan.SafeBrowsing(c.SafeBrowsingURL, c.SafeBrowsingKey, c.SafeBrowsingQuota); err != nil {
			return nil, fmt.Errorf("%s: %w", flags.Name("safe-browsing-url"), err)
		}
	case c.WebRiskKey != "":
		if scanner, err = scan.WebRisk(c.WebRiskURL, c.WebRiskKey, log); err != nil {
			return nil, fmt.Errorf("%s: %w", flags.Name("web-risk-url"), err)
		}
	}
	return scanner, nil
}

func openPurgers(ctx context.Context, c CDNConfig, log *slog.Logger) (purgers []cdn.Purger, err error) {
	if c.PurgeURL != "" {
		purger, err := cdn.HTTP(c.PurgeURL, c.PurgeToken)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flags.Name("cdn-purge-url"), err)
		}
		purgers = append(purgers, purger)
	}
	if c.CloudFrontDistribution != "" {
		config, err := awsconfig.Load(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flags.Name("cloudfront-distribution"), err)
		}
		purgers = append(purgers, cdn.CloudFront(config, c.CloudFrontDistribution, log))
	}
	return purgers, nil
}
