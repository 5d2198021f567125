package cli

import (
	"cmp"
	"context"
	"crypto/rand"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type reportCommands struct {
	Create reportCreateCommand `cmd:"" help:"Share the stats of a link, a campaign or a tag, and print the page's URL, which is never shown again."`
	List   reportListCommand   `cmd:"" help:"List the reports whose URLs work, newest first."`
	Revoke reportRevokeCommand `cmd:"" help:"Revoke a report. Its URL stops working at once."`
}

type reportCreateCommand struct {
	Code         string    `arg:"" optional:"" help:"The link's code, or its whole short URL."`
	Domain       string    `env:"-" help:"The link's short domain, if not the default one."`
	Campaign     string    `env:"-" placeholder:"NAME" help:"Share this campaign instead of a link."`
	Tag          string    `env:"-" placeholder:"NAME" help:"Share the links with this tag instead of one link."`
	Expires      *timeFlag `env:"-" placeholder:"TIME" help:"When the URL stops working, such as 2030-01-31 or 90d. By default it works until it is revoked."`
	ShowRevenue  bool      `env:"-" help:"Also show what the conversions brought in."`
	HideTopLinks bool      `env:"-" help:"Leave out the most clicked links of the campaign or the tag."`
	inWorkspace
	connection
}

func (c *reportCreateCommand) Run(ctx context.Context) error {
	link := target{Code: c.Code, Domain: c.Domain}
	return c.callOn(&link, func(kurz *client.Client) error {
		r, err := kurz.CreateReport(ctx, &kurzv1.CreateReportRequest{
			Code: link.Code, Domain: link.Domain, Campaign: c.Campaign, Tag: c.Tag, ExpiresAt: c.Expires.timestamp(),
			ShowRevenue: c.ShowRevenue, HideTopLinks: c.HideTopLinks, WorkspaceId: c.Workspace, RequestId: rand.Text(),
		})
		if err != nil {
			return err
		}
		return c.printResult(r, func(t table) {
			t.field("ID", r.GetId())
			t.field("Shows", reportSubject(r))
			t.field("Expires", timeText(r.GetExpiresAt()))
			t.field("URL", r.GetUrl())
			t.row()
			t.row("Keep the URL now: it is never shown again. Anybody who has it can read the report.")
		})
	})
}

type reportListCommand struct {
	inWorkspace
	connection
}

func (c *reportListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.Report]{
			field: "reports", none: "No shared reports. Make one with `kurz report create`.",
			header: []string{"ID", "SHOWS", "CREATED", "BY", "EXPIRES"},
			row: func(r *kurzv1.Report) []string {
				return []string{
					r.GetId(), clip(reportSubject(r), 80), timeText(r.GetCreatedAt()), clip(r.GetCreatedByName(), 40),
					cmp.Or(timeText(r.GetExpiresAt()), "never"),
				}
			},
		}.print(c.JSON, pages(func(token string) ([]*kurzv1.Report, string, error) {
			page, err := kurz.ListReports(ctx, &kurzv1.ListReportsRequest{WorkspaceId: c.Workspace, PageSize: pageSize, PageToken: token})
			return page.GetReports(), page.GetNextPageToken(), err
		}))
	})
}

type reportRevokeCommand struct {
	ID string `arg:"" help:"The report's id, not its URL."`
	inWorkspace
	connection
}

func (c *reportRevokeCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		r, err := kurz.RevokeReport(ctx, &kurzv1.RevokeReportRequest{Id: c.ID, WorkspaceId: c.Workspace})
		if err != nil {
			return err
		}
		return c.printResult(r, func(t table) { t.row("Revoked the report of the " + reportSubject(r)) })
	})
}

func reportSubject(r *kurzv1.Report) string {
	var subject string
	switch {
	case r.GetCampaign() != "":
		subject = "campaign " + r.GetCampaign()
	case r.GetTag() != "":
		subject = "tag " + r.GetTag()
	default:
		subject = "link " + r.GetDomain() + "/" + r.GetCode()
	}
	if r.GetShowRevenue() {
		subject += ", with revenue"
	}
	return subject
}
