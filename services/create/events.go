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
	"github.com/kurz-links/kurz/services/internal/awsconfig"
	"github.com/kurz-links/kurz/services/internal/link"
	"github.com/kurz-links/kurz/services/internal/process"
	"github.com/kurz-links/kurz/services/internal/settings"
	"github.com/kurz-links/kurz/services/internal/store"
)

// newEvents returns the event log, with the scanner and the CDNs that the settings name.
func newEvents(ctx context.Context, p *process.Process, service *links.Service) (*events.Events, error) {
	s := p.Settings
	options := events.Options{
		Control:      service.Control,
		Region:       service.Region,
		AllowPrivate: s.WebhookAllowPrivate,
		Log:          p.Log,
		// An event shows a link as it was when it was written.
		Render: func(l *link.Link) *kurzv1.Link { return fromLink(l, s.BaseURL, l.UpdatedAt) },
		WorkspaceExists: func(ctx context.Context, id string) (bool, error) {
			_, err := service.Workspace(ctx, id)
			if errors.Is(err, store.ErrNotFound) {
				return false, nil
			}
			return err == nil, err
		},
	}
	scanner, err := openScanner(s, p.Log)
	if err != nil {
		return nil, err
	}
	if scanner != nil {
		options.Scan = func(ctx context.Context, refs []link.Ref) error { return service.Scan(ctx, scanner, refs) }
	}

	purgers, err := openPurgers(ctx, s, p.Log)
	if err != nil {
		return nil, err
	}
	if len(purgers) > 0 {
		options.Purge = func(ctx context.Context, refs []link.Ref) (err error) {
			urls := make([]string, len(refs))
			for i, ref := range refs {
				urls[i] = shortURL(ref, s.BaseURL)
			}
			for _, purger := range purgers {
				err = errors.Join(err, purger.Purge(ctx, urls))
			}
			return err
		}
	}
	return events.New(options), nil
}

// openScanner returns nil if the settings have a key for no service.
func openScanner(s *settings.Settings, log *slog.Logger) (scanner scan.Scanner, err error) {
	switch {
	case s.SafeBrowsingKey != "":
		if scanner, err = scan.SafeBrowsing(s.SafeBrowsingURL, s.SafeBrowsingKey, s.SafeBrowsingQuota); err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Name("safe-browsing-url"), err)
		}
	case s.WebRiskKey != "":
		if scanner, err = scan.WebRisk(s.WebRiskURL, s.WebRiskKey, log); err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Name("web-risk-url"), err)
		}
	}
	return scanner, nil
}

func openPurgers(ctx context.Context, s *settings.Settings, log *slog.Logger) (purgers []cdn.Purger, err error) {
	if s.CDNPurgeURL != "" {
		purger, err := cdn.HTTP(s.CDNPurgeURL, s.CDNPurgeToken)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Name("cdn-purge-url"), err)
		}
		purgers = append(purgers, purger)
	}
	if s.CloudFrontDistribution != "" {
		config, err := awsconfig.Load(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Name("cloudfront-distribution"), err)
		}
		purgers = append(purgers, cdn.CloudFront(config, s.CloudFrontDistribution, log))
	}
	return purgers, nil
}
