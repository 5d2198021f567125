package cli

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"strings"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

// shownShares is how many lines of a breakdown are printed.
const shownShares = 5

type statsCommand struct {
	clickChoice
	Interval         *string  `env:"-" enum:"minute,hour,day,week,month" help:"The length of a bucket: ${enum}. A day by default."`
	AllTime          bool     `env:"-" help:"Start the chart at the first click, instead of 30 days ago."`
	ComparePrevious  bool     `env:"-" help:"Compare with the period before."`
	CompareCampaigns []string `env:"-" name:"compare-campaign" sep:"none" placeholder:"NAME" help:"Also show this campaign's clicks. Can be given 8 times."`
	Top              int32    `env:"-" placeholder:"N" help:"List the N most clicked links, up to 1,000."`
	Buckets          bool     `env:"-" help:"Also list the buckets that have clicks."`
	CSV              bool     `env:"-" name:"csv" help:"Print CSV."`
	connection
}

func (c *statsCommand) Run(ctx context.Context) error {
	zone, err := c.zone()
	switch {
	case err != nil:
		return err
	case c.CSV && c.JSON:
		return usagef("--csv and --json can't be used together")
	case c.Code != "" && (c.Campaign+c.Tag != "" || len(c.Links)+len(c.CompareCampaigns) > 0):
		return usagef("name one link, or use --campaign, --tag, --link or --compare-campaign, but not both")
	}
	return c.callOn((*target)(&c.linkOrWorkspace), func(kurz *client.Client) error {
		req := c.request(zone)
		req.Interval, req.AllTime, req.TopLinksLimit = orZero(c.Interval), c.AllTime, c.Top
		req.ComparePrevious, req.CompareCampaigns = c.ComparePrevious, c.CompareCampaigns
		if c.CSV {
			return printStatsCSV(ctx, kurz, req)
		}
		var stats *kurzv1.Stats
		if c.Code == "" {
			stats, err = kurz.GetWorkspaceStats(ctx, protofields.Copy(&kurzv1.GetWorkspaceStatsRequest{}, req))
		} else {
			stats, err = kurz.GetLinkStats(ctx, protofields.Copy(&kurzv1.GetLinkStatsRequest{}, req))
		}
		if err != nil {
			return err
		}
		warnOfGaps(stats.GetMissingRegions(), stats.GetNotes())
		return c.printResult(stats, func(t table) {
			c.addTotals(t, stats, zone)
			c.addSeries(t, stats, zone)
			addBreakdowns(t, stats)
			addConversions(t, stats)
			addComparedCampaigns(t, stats.GetComparedCampaigns())
			if c.Top > 0 {
				addTopLinks(t, stats.GetTopLinks())
			}
		})
	})
}

func printStatsCSV(ctx context.Context, kurz *client.Client, req *kurzv1.ExportStatsRequest) error {
	file, err := kurz.ExportStats(ctx, req)
	if err != nil {
		return err
	}
	rows, err := csv.NewReader(bytes.NewReader(file.GetData())).ReadAll()
	if err != nil {
		return fmt.Errorf("read the server's CSV: %w", err)
	}
	namesByKind := map[string][]string{}
	for _, row := range rows {
		namesByKind[row[0]] = append(namesByKind[row[0]], row[1])
	}
	warnOfGaps(namesByKind["missing_region"], namesByKind["note"])
	_, err = os.Stdout.Write(file.GetData())
	return err
}

// warnOfGaps says on standard error what a reply lacks.
func warnOfGaps(regions, notes []string) {
	if len(regions) > 0 {
		fmt.Fprintf(os.Stderr, "These figures lack the clicks in %s, which did not answer.\n", strings.Join(regions, " and "))
	}
	for _, note := range notes {
		fmt.Fprintln(os.Stderr, printable(note))
	}
}

func (c *statsCommand) addTotals(t table, stats *kurzv1.Stats, zone *time.Location) {
	previous := stats.GetPrevious()
	total := func(name string, of func(*kurzv1.Stats) int64) {
		text := number(of(stats))
		if previous != nil {
			text += " (" + change(of(previous), of(stats)) + ")"
		}
		t.row(name, text)
	}
	total("Clicks", (*kurzv1.Stats).GetClicks)
	allTime := c.From == nil && c.To == nil && previous == nil
	if n := stats.GetImportedClicks(); n > 0 && allTime {
		t.row("Imported", number(n)+" of them")
	}
	total("Visitors", (*kurzv1.Stats).GetVisitors)
	total("Bots", (*kurzv1.Stats).GetBotClicks)
	if allTime {
		t.row("Period", "all time")
	} else {
		t.row("Period", periodText(stats, zone))
	}
	if previous != nil {
		t.row("Before", periodText(previous, zone))
	}
}

func periodText(stats *kurzv1.Stats, zone *time.Location) string {
	return stats.GetFrom().AsTime().In(zone).Format(time.RFC3339) + " to " + stats.GetTo().AsTime().In(zone).Format(time.RFC3339)
}

func change(before, now int64) string {
	if before == 0 {
		return "0 before"
	}
	return fmt.Sprintf("%d before, %+.0f%%", before, 100*float64(now-before)/float64(before))
}

func (c *statsCommand) addSeries(t table, stats *kurzv1.Stats, zone *time.Location) {
	series, interval := stats.GetSeries(), stats.GetInterval()
	if len(series) == 0 {
		return
	}
	layout := time.DateOnly
	if interval == "minute" || interval == "hour" {
		layout = "2006-01-02 15:04"
	}
	name := func(b *kurzv1.StatsBucket) string { return b.GetStart().AsTime().In(zone).Format(layout) }
	drawing, perBar := chart(clicksOf(series), name(series[0]), name(series[len(series)-1]))
	span := interval
	if perBar > 1 {
		span = fmt.Sprintf("%d %ss", perBar, interval)
	}
	fmt.Fprintf(t, "\nClicks per %s (%s)\n%s\n", span, zone, drawing)

	if c.Buckets {
		t.row()
		t.row("START ("+zone.String()+")", "CLICKS", "BOTS")
		for _, b := range series {
			if b.GetClicks()+b.GetBotClicks() > 0 {
				t.row(name(b), number(b.GetClicks()), number(b.GetBotClicks()))
			}
		}
	}
}

func addBreakdowns(t table, stats *kurzv1.Stats) {
	var links []*kurzv1.Share
	for _, l := range stats.GetTopLinks() {
		links = append(links, &kurzv1.Share{Name: qualified(l.GetDomain(), l.GetCode()), Clicks: l.GetClicks()})
	}
	t.row()
	for _, b := range []struct {
		name   string
		shares []*kurzv1.Share
	}{
		{"Top links", links},
		{"Campaigns", stats.GetCampaigns()},
		{"Referrers", stats.GetReferrers()},
		{"Countries", stats.GetCountries()},
		{"Browsers", stats.GetBrowsers()},
		{"Systems", stats.GetSystems()},
		{"Devices", stats.GetDevices()},
		{"Regions", stats.GetRegions()},
		{"Variants", stats.GetVariants()},
	} {
		var parts []string
		for _, s := range b.shares[:min(len(b.shares), shownShares)] {
			parts = append(parts, clip(s.GetName(), 60)+" "+number(s.GetClicks()))
		}
		if len(b.shares) > shownShares {
			parts = append(parts, "…")
		}
		t.field(b.name, strings.Join(parts, ", "))
	}
}

func addComparedCampaigns(t table, campaigns []*kurzv1.CampaignSeries) {
	if len(campaigns) == 0 {
		return
	}
	lines := make([][]int64, len(campaigns))
	for i, campaign := range campaigns {
		lines[i] = clicksOf(campaign.GetSeries())
	}
	t.row()
	t.row("CAMPAIGN", "CLICKS", "OVER THE PERIOD")
	for i, line := range sparklines(lines) {
		t.row(clip(campaigns[i].GetName(), 40), number(campaigns[i].GetClicks()), line)
	}
}

func addTopLinks(t table, links []*kurzv1.TopLink) {
	t.row()
	t.row("LINK", "CLICKS")
	for _, l := range links {
		t.row(qualified(l.GetDomain(), l.GetCode()), number(l.GetClicks()))
	}
}

func clicksOf(series []*kurzv1.StatsBucket) (clicks []int64) {
	for _, b := range series {
		clicks = append(clicks, b.GetClicks())
	}
	return clicks
}

// qualified formats a link as commands accept it.
func qualified(domain, code string) string { return strings.TrimPrefix(domain+"/"+code, "/") }
