package web

import kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"

// ReportSubject says what a shared report shows, such as "Campaign spring".
func ReportSubject(r *kurzv1.Report) string {
	switch {
	case r.GetCampaign() != "":
		return "Campaign " + r.GetCampaign()
	case r.GetTag() != "":
		return "Tag " + r.GetTag()
	default:
		return "Link " + NameOf(r).String()
	}
}
