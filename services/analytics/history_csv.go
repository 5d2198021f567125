package analytics

import (
	"bytes"
	"encoding/csv"
	"strconv"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// clicksCSV renders a part of an export. Only the first has the header.
func clicksCSV(clicks []*kurzv1.Click, first bool) ([]byte, error) {
	var rows [][]string
	if first {
		rows = append(rows, []string{"time", "code", "domain", "bot", "referrer", "country", "browser", "system", "device", "region", "variant", "campaign"})
	}
	for _, c := range clicks {
		rows = append(rows, []string{
			c.GetTime().AsTime().Format("2006-01-02T15:04:05.000Z"), asText(c.GetCode()), asText(c.GetDomain()), strconv.FormatBool(c.GetBot()),
			asText(c.GetReferrer()), asText(c.GetCountry()), asText(c.GetBrowser()), c.GetSystem(), c.GetDevice(),
			asText(c.GetRegion()), asText(c.GetVariant()), asText(c.GetCampaign()),
		})
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}
