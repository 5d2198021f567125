package create

import (
	"time"

	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/events"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func (s *Service) newReports(parts Parts, service *links.Service, teams *control.Service, eventLog *events.Events) *reports.Service {
	return reports.New(reports.Options{
		Control: s.control, Links: service, Workspace: teams.CurrentWorkspace, Stats: peerv1.NewSharedStatsServiceClient(parts.Analytics),
		Rates: s.self.Rates, Audit: eventLog.RecordControlChange, Now: time.Now,
		URL:      func(token string) string { return s.ConsoleURL() + console.SharedReportPath + token },
		ShortURL: func(ref link.Ref) string { return shortURL(ref, s.config.BaseURL) },
	})
}
