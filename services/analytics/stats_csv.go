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

// statsCSV renders stats as one table, whose first column says what kind of row each is.
func statsCSV(stats *kurzv1.Stats) ([]byte, error) {
	zone, err := window.LoadZone(stats.GetTimeZone())
	if err != nil {
		return nil, err
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	rows := [][]string{
		{"kind", "name", "clicks", "bot_clicks", "visitors"},
		{"total", "", number(stats.GetClicks()), number(stats.GetBotClicks()), number(stats.GetVisitors())},
	}
	for _, region := range stats.GetMissingRegions() {
		rows = append(rows, []string{"missing_region", asText(region), "", "", ""})
	}
	for _, b := range stats.GetSeries() {
		start := b.GetStart().AsTime().In(zone).Format(time.RFC3339)
		rows = append(rows, []string{stats.GetInterval(), start, number(b.GetClicks()), number(b.GetBotClicks()), ""})
	}
	add := func(kind string, shares []*kurzv1.Share) {
		for _, s := range shares {
			rows = append(rows, []string{kind, asText(s.GetName()), number(s.GetClicks()), "", ""})
		}
	}
	add("referrer", stats.GetReferrers())
	add("country", stats.GetCountries())
	add("browser", stats.GetBrowsers())
	add("system", stats.GetSystems())
	add("device", stats.GetDevices())
	add("region", stats.GetRegions())
	add("variant", stats.GetVariants())
	for _, l := range stats.GetTopLinks() {
		name := l.GetCode()
		if l.GetDomain() != "" {
			name = l.GetDomain() + "/" + name
		}
		rows = append(rows, []string{"link", asText(name), number(l.GetClicks()), "", ""})
	}
	var out bytes.Buffer
	err = csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// asText keeps a spreadsheet from treating a cell as a formula. In locales that separate cells with
// semicolons, a semicolon starts a new cell too.
func asText(cell string) string {
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		if formula.NeedsGuard(part) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
