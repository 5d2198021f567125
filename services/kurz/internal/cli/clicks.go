package cli

import (
	"context"
	"os"
	"slices"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
)

type clicksCommand struct {
	clickChoice
	CSV bool `env:"-" name:"csv" help:"Print all the clicks as CSV, with times in UTC."`
	limitFlag
	connection
}

func (c *clicksCommand) Run(ctx context.Context) error {
	zone, err := c.zone()
	switch {
	case err != nil:
		return err
	case c.CSV && c.JSON:
		return usagef("--csv and --json can't be used together")
	case c.CSV && orZero(c.Limit) != 0:
		return usagef("--csv and --limit can't be used together")
	case c.Code != "" && (c.Campaign+c.Tag != "" || len(c.Links) > 0):
		return usagef("name one link, or use --campaign, --tag or --link, but not both")
	}
	return c.callOn((*target)(&c.linkOrWorkspace), func(kurz *client.Client) error {
		if !c.CSV {
			return c.list(ctx, kurz, zone)
		}
		return importer.ExportClicks(ctx, kurz, protofields.Copy(&kurzv1.ExportClicksRequest{}, c.request(zone)), func(part importer.ClicksPart) error {
			warnOfGaps(nil, part.Notes)
			_, err := os.Stdout.Write(part.GetData())
			return err
		})
	})
}

func (c *clicksCommand) list(ctx context.Context, kurz *client.Client, zone *time.Location) error {
	limit, size := c.limit(c.JSON)
	req := protofields.Copy(&kurzv1.ListClicksRequest{}, c.request(zone))
	var noted []string
	return listing[*kurzv1.Click]{
		field: "clicks", none: "No click matches.",
		header: []string{"TIME", "LINK", "COUNTRY", "BROWSER", "SYSTEM", "DEVICE", "REFERRER", "CAMPAIGN"},
		row: func(click *kurzv1.Click) []string {
			who := click.GetBrowser()
			if click.GetBot() {
				who = "bot"
			}
			return []string{
				click.GetTime().AsTime().In(zone).Format(time.RFC3339), qualified(click.GetDomain(), click.GetCode()),
				click.GetCountry(), who, click.GetSystem(), click.GetDevice(), click.GetReferrer(), click.GetCampaign(),
			}
		},
	}.print(c.JSON, upTo(limit, "click", pages(func(token string) ([]*kurzv1.Click, string, error) {
		req.PageSize, req.PageToken = size, token
		page, err := kurz.ListClicks(ctx, req)
		notes := slices.DeleteFunc(page.GetNotes(), func(note string) bool { return slices.Contains(noted, note) })
		warnOfGaps(nil, notes)
		noted = append(noted, notes...)
		return page.GetClicks(), page.GetNextPageToken(), err
	})))
}
