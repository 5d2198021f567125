package cli

import (
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// clickChoice holds the flags that say which clicks a command is about.
type clickChoice struct {
	linkOrWorkspace
	Campaign string   `env:"-" group:"Instead of one link" placeholder:"NAME" help:"The clicks on links that had this campaign at the time."`
	Tag      string   `env:"-" group:"Instead of one link" help:"The links that have this tag now."`
	Links    []string `env:"-" group:"Instead of one link" name:"link" sep:"none" placeholder:"LINK" help:"A link's code or whole short URL. Repeat it for more links."`

	Country  string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"CODE" help:"Only clicks from this country, such as DE."`
	Referrer string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"HOST" help:"Only clicks from this host, or with none if it is 'direct'."`
	Browser  string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"NAME" help:"Only clicks from this browser."`
	System   string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"NAME" help:"Only clicks from this operating system."`
	Device   string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"KIND" help:"Only clicks from this kind of device: desktop, mobile, tablet or tv."`
	Variant  string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"URL" help:"Only clicks that an A/B split sent to this destination."`
	Region   string `env:"-" group:"Filters, which need the archive of raw clicks" placeholder:"NAME" help:"Only clicks that this region served."`

	From     *timeFlag `env:"-" placeholder:"TIME" help:"The start of the period: RFC 3339, a date, or a time from now, as in --from=-24h."`
	To       *timeFlag `env:"-" placeholder:"TIME" help:"The end of the period, in the same formats as --from."`
	TimeZone string    `env:"-" default:"UTC" placeholder:"ZONE" help:"The time zone of the days and hours, such as Europe/Berlin. UTC by default."`
	inWorkspace
}

func (c *clickChoice) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(c.TimeZone)
	if err != nil {
		return nil, usagef("--time-zone: %q is not an IANA time zone, such as Europe/Berlin", c.TimeZone)
	}
	return zone, nil
}

// request has all of the flags. protofields.Copy turns it into the other requests about clicks.
func (c *clickChoice) request(zone *time.Location) *kurzv1.ExportStatsRequest {
	return &kurzv1.ExportStatsRequest{
		Code: c.Code, Domain: c.Domain, Campaign: c.Campaign, Tag: c.Tag, Codes: c.Links,
		Country: c.Country, Referrer: c.Referrer, Browser: c.Browser, System: c.System, Device: c.Device, Variant: c.Variant, Region: c.Region,
		From: c.From.in(zone), To: c.To.in(zone), TimeZone: c.TimeZone, WorkspaceId: c.Workspace,
	}
}
