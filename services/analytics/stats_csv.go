package analytics

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/window"
	"github.com/kurz-links/kurz/services/internal/transfer/formula"
)

// statsTable is stats as one table, whose first column says what kind of row each is.
type statsTable struct {
	rows [][]string
	zone *time.Location
	// prefix starts the kind of each row that is added.
	prefix string
}

var statsHeader = []string{"kind", "name", "clicks", "bot_clicks", "visitors"}

func statsCSV(stats *kurzv1.Stats) ([]byte, error) {
	zone, err := window.LoadZone(stats.GetTimeZone())
	if err != nil {
		return nil, err
	}
	t := &statsTable{rows: [][]string{headerOf(stats)}, zone: zone}
	t.addStats(stats)
	for _, campaign := range stats.GetComparedCampaigns() {
		t.add("compared_campaign", campaign.GetName(), campaign.GetClicks())
		t.addSeries("compared_"+stats.GetInterval(), campaign.GetSeries())
	}
	if previous := stats.GetPrevious(); previous != nil {
		t.prefix = "previous_"
		t.addStats(previous)
	}
	var out bytes.Buffer
	err = csv.NewWriter(&out).WriteAll(t.rows)
	return out.Bytes(), err
}

// add appends a row. numbers fill the columns from "clicks" on.
func (t *statsTable) add(kind, name string, numbers ...int64) {
	row := make([]string, len(t.rows[0]))
	row[0], row[1] = t.prefix+kind, asText(name)
	for i, n := range numbers {
		row[2+i] = strconv.FormatInt(n, 10)
	}
	t.rows = append(t.rows, row)
}

func (t *statsTable) addStats(stats *kurzv1.Stats) {
	t.add("total", "", stats.GetClicks(), stats.GetBotClicks(), stats.GetVisitors())
	// Only a total of all time, whose breakdowns have no window, includes imported clicks.
	if n := stats.GetImportedClicks(); n > 0 && stats.GetBreakdownsFrom() == nil {
		t.add("imported", "", n)
	}
	for _, region := range stats.GetMissingRegions() {
		t.add("missing_region", region)
	}
	for _, note := range stats.GetNotes() {
		t.add("note", note)
	}
	if from := stats.GetRawClicksFrom(); from != nil {
		t.add("raw_clicks_from", from.AsTime().In(t.zone).Format(time.RFC3339))
	}
	t.addSeries(stats.GetInterval(), stats.GetSeries())
	t.addShares("referrer", stats.GetReferrers())
	t.addShares("country", stats.GetCountries())
	t.addShares("browser", stats.GetBrowsers())
	t.addShares("system", stats.GetSystems())
	t.addShares("device", stats.GetDevices())
	t.addShares("region", stats.GetRegions())
	t.addShares("variant", stats.GetVariants())
	t.addShares("campaign", stats.GetCampaigns())
	for _, l := range stats.GetTopLinks() {
		name := l.GetCode()
		if l.GetDomain() != "" {
			name = l.GetDomain() + "/" + name
		}
		t.add("link", name, l.GetClicks())
	}
	t.addConversions(stats)
}

func (t *statsTable) addSeries(kind string, series []*kurzv1.StatsBucket) {
	for _, b := range series {
		t.add(kind, b.GetStart().AsTime().In(t.zone).Format(time.RFC3339), b.GetClicks(), b.GetBotClicks())
	}
}

func (t *statsTable) addShares(kind string, shares []*kurzv1.Share) {
	for _, s := range shares {
		t.add(kind, s.GetName(), s.GetClicks())
	}
}

// asText keeps a spreadsheet from treating a cell as a formula. In locales that separate cells with
// semicolons, a semicolon starts a new cell too.
func asText(cell string) string {
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		// A space after a semicolon is ordinary punctuation, so what follows it decides.
		if i == 0 && formula.NeedsGuard(part) || formula.NeedsGuard(strings.TrimLeftFunc(part, formula.IsSpace)) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
