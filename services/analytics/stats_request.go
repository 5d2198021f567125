package analytics

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// filterRequest is a request that can filter clicks.
type filterRequest interface {
	GetCountry() string
	GetReferrer() string
	GetBrowser() string
	GetSystem() string
	GetDevice() string
	GetVariant() string
	GetRegion() string
}

func filterOf(req filterRequest) (filter clickquery.Filter, err error) {
	for _, f := range []struct {
		field, name string
		dimension   clickstats.Dimension
	}{
		{"country", req.GetCountry(), clickstats.Country},
		{"referrer", req.GetReferrer(), clickstats.Referrer},
		{"browser", req.GetBrowser(), clickstats.Browser},
		{"system", req.GetSystem(), clickstats.System},
		{"device", req.GetDevice(), clickstats.Device},
		{"variant", click.VariantLabel(req.GetVariant()), clickstats.Variant},
		{"region", req.GetRegion(), clickstats.Region},
	} {
		switch name := strings.TrimSpace(f.name); {
		case name == "":
		case name == clickquery.Other:
			return nil, rpc.Invalid(f.field, `"other" is the sum of the names that a breakdown has no room for; filter by one name`)
		case f.dimension == clickstats.Country && len(name) != 2 && !strings.EqualFold(name, clickquery.Unknown):
			return nil, rpc.Invalid(f.field, fmt.Sprintf(`%q is not a country code; use two letters, such as DE, or "unknown"`, name))
		case f.dimension == clickstats.Referrer && strings.Contains(name, "/"):
			return nil, rpc.Invalid("referrer", "give only the host, such as news.example.com")
		default:
			filter = append(filter, clickquery.Condition{Dimension: f.dimension, Name: name})
		}
	}
	return filter, nil
}

// groupRequest is a request that can choose a group of links.
type groupRequest interface {
	GetCampaign() string
	GetTag() string
	GetDomain() string
	GetCodes() []string
}

// chosenLinks is the links that a request is about.
type chosenLinks struct {
	clickquery.Links

	// imported is the sum of the imported clicks of Refs.
	imported int64
}

// chooseLinks returns the link that has code or, if code is empty, the group that req chooses.
func (s *statsServer) chooseLinks(ctx context.Context, code string, req groupRequest) (chosenLinks, error) {
	if err := checkOneChoice(code, req); err != nil {
		return chosenLinks{}, err
	}
	if code != "" {
		return s.chooseLink(ctx, req.GetDomain(), code)
	}
	chosen := chosenLinks{Links: clickquery.Links{Workspace: auth.CallerFromContext(ctx).Workspace}}
	switch {
	case req.GetCampaign() != "":
		chosen.Kind, chosen.Name = clickquery.Campaign, cmp.Or(strings.TrimSpace(req.GetCampaign()), req.GetCampaign())
		return chosen, nil
	case req.GetTag() != "" || len(req.GetCodes()) > 0:
		chosen.Kind = clickquery.List
	case req.GetDomain() != "":
		chosen.Kind = clickquery.Domain
	default:
		return chosen, nil
	}
	found, err := s.owners.choose(ctx, &peerv1.ChooseLinksRequest{
		Workspace: chosen.Workspace, Tag: req.GetTag(), Domain: req.GetDomain(), Codes: req.GetCodes(),
	})
	if chosen.Kind == clickquery.Domain {
		chosen.Name = found.GetDomain()
	}
	s.addLinks(&chosen, found.GetLinks()...)
	return chosen, err
}

func (s *statsServer) chooseLink(ctx context.Context, domain, code string) (chosenLinks, error) {
	owner, err := s.owners.findForCaller(ctx, domain, code)
	if err != nil {
		return chosenLinks{}, err
	}
	chosen := chosenLinks{Links: clickquery.Links{Kind: clickquery.OneLink, Workspace: owner.GetWorkspace()}}
	s.addLinks(&chosen, owner)
	return chosen, nil
}

func (s *statsServer) addLinks(chosen *chosenLinks, links ...*peerv1.FindOwnerResponse) {
	for _, l := range links {
		ref := link.Ref{Domain: l.GetDomain(), Code: l.GetCode()}
		chosen.Refs = append(chosen.Refs, ref)
		if l.GetImportedClicks() > 0 && !s.erasures.Has(chosen.Workspace, ref) {
			chosen.imported += l.GetImportedClicks()
		}
	}
}

func checkOneChoice(code string, req groupRequest) error {
	var given []string
	note := func(field string, set bool) {
		if set {
			given = append(given, field)
		}
	}
	note("code", code != "")
	note("campaign", req.GetCampaign() != "")
	note("tag", req.GetTag() != "")
	note("codes", len(req.GetCodes()) > 0)
	note("domain", req.GetDomain() != "" && code == "" && len(req.GetCodes()) == 0)
	if len(given) > 1 {
		return rpc.Invalid(given[1], "can't be combined with "+given[0]+"; choose the links in one way")
	}
	return nil
}
