package analytics

import (
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

// Stats asks the API for the view's stats.
func (v View) Stats(r *web.Request) (*kurzv1.Stats, error) {
	if v.Links.Code != "" {
		return r.API.Stats.GetLinkStats(r.Ctx, v.LinkRequest())
	}
	return r.API.Stats.GetWorkspaceStats(r.Ctx, v.GroupRequest())
}

// LinkRequest returns the request for the stats of a view of one link.
func (v View) LinkRequest() *kurzv1.GetLinkStatsRequest {
	return protofields.Copy(&kurzv1.GetLinkStatsRequest{}, v.ExportRequest())
}

// GroupRequest returns the request for the stats of any other view.
func (v View) GroupRequest() *kurzv1.GetWorkspaceStatsRequest {
	return protofields.Copy(&kurzv1.GetWorkspaceStatsRequest{}, v.ExportRequest())
}

// ExportRequest returns the request for the view's stats as CSV. It has the whole view, so the other requests are
// copied from it.
func (v View) ExportRequest() *kurzv1.ExportStatsRequest {
	l, p, f := v.Links, v.Period, v.Filters
	return &kurzv1.ExportStatsRequest{
		Code: l.Code, Campaign: l.Campaign, Tag: l.Tag, Domain: l.Domain, Codes: l.Codes,
		From: p.start, To: p.end, AllTime: p.IsAllTime(), Interval: p.bucket, TimeZone: v.Zone,
		Country: f.Country, Referrer: f.Referrer, Browser: f.Browser, System: f.System, Device: f.Device, Variant: f.Variant, Region: f.Region,
		ComparePrevious: v.ComparePrevious, CompareCampaigns: v.otherCampaigns(), TopLinksLimit: int32(v.TopLinks),
	}
}

// ClicksRequest returns the request for the first page of the view's single clicks.
func (v View) ClicksRequest() *kurzv1.ListClicksRequest {
	return protofields.Copy(&kurzv1.ListClicksRequest{}, v.ExportRequest())
}

// otherCampaigns leaves out the view's own campaign, which is in the chart anyway.
func (v View) otherCampaigns() []string {
	return slices.DeleteFunc(slices.Clone(v.CompareCampaigns), func(name string) bool { return name == v.Links.Campaign })
}
