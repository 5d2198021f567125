package cli

import (
	"context"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type listCommand struct {
	linkFilter
	limitFlag
	inWorkspace
	connection
}

func (c *listCommand) Run(ctx context.Context) error {
	none := "No links. Make one with `kurz shorten URL`."
	if c.given() {
		none = "No links match."
	}
	when, timeOf := "CREATED", (*kurzv1.Link).GetCreatedAt
	if orZero(c.State) == "deleted" {
		when, timeOf = "DELETED", (*kurzv1.Link).GetDeletedAt
	}
	return c.call(func(kurz *client.Client) error {
		name, err := c.linkNames(ctx, kurz)
		if err != nil {
			return err
		}
		request, err := c.request(ctx, kurz, c.inWorkspace)
		if err != nil {
			return err
		}
		limit, size := c.limit(c.JSON)
		request.WithClicks, request.PageSize = !c.JSON, size
		return listing[*kurzv1.Link]{
			field: "links", none: none,
			header: []string{"CODE", "STATE", "CLICKS", when, "OWNER", "TAGS", "DESTINATION"},
			row: func(l *kurzv1.Link) []string {
				clicks := "-"
				if l.Clicks != nil {
					clicks = number(l.GetClicks())
				}
				return []string{
					name(l), stateName(l), clicks, timeText(timeOf(l)), clip(l.GetOwnerName(), 24),
					clip(strings.Join(l.GetTags(), ","), 24), clip(l.GetUrl(), 100),
				}
			},
		}.print(c.JSON, upTo(limit, "link", kurz.Links(ctx, request)))
	})
}

// linkNames returns a function that formats a link as other commands accept it: as its code on the
// default domain, and otherwise as host/code.
func (c *connection) linkNames(ctx context.Context, kurz *client.Client) (func(*kurzv1.Link) string, error) {
	var defaultHost string
	if !c.JSON {
		page, err := kurz.ListDomains(ctx, &kurzv1.ListDomainsRequest{})
		if err != nil {
			return nil, err
		}
		if domains := page.GetDomains(); len(domains) > 0 {
			defaultHost = domains[0].GetHost()
		}
	}
	return func(l *kurzv1.Link) string {
		if l.GetDomain() == defaultHost {
			return l.GetCode()
		}
		return l.GetDomain() + "/" + l.GetCode()
	}, nil
}
