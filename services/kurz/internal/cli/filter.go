package cli

import (
	"context"
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

// linkFilter holds the flags that choose links by what they have. A link must match all of them. A flag that
// was not given is nil.
type linkFilter struct {
	Query         *string   `env:"-" placeholder:"WORDS" help:"Only links with all these words in their code, title, tags, metadata or destinations, or with this short URL."`
	Tags          []string  `env:"-" name:"tag" sep:"none" placeholder:"TAG" help:"Only links with this tag. Repeat it for links with several."`
	Campaign      *string   `env:"-" placeholder:"NAME" help:"Only links that have this campaign."`
	Domain        *string   `env:"-" placeholder:"HOST" help:"Only links on this short domain."`
	State         *string   `env:"-" enum:"active,scheduled,expired,disabled,blocked,deleted" placeholder:"STATE" help:"Only links in this state: ${enum}. The last is the bin."`
	CreatedBy     *string   `env:"-" placeholder:"ID" help:"Only links that this key or person created."`
	Owner         *string   `env:"-" placeholder:"PERSON" help:"Only links that this person owns: an id or an e-mail address."`
	CreatedAfter  *timeFlag `env:"-" placeholder:"TIME" help:"Only links created at or after this time: RFC 3339, a date (UTC), or a time from now such as -7d, which needs an = after the flag."`
	CreatedBefore *timeFlag `env:"-" placeholder:"TIME" help:"Only links created before this time, in the same formats."`
}

// texts returns the values of the flags that were given, other than the times.
func (f *linkFilter) texts() []string {
	texts := slices.Clone(f.Tags)
	for _, text := range []*string{f.Query, f.Campaign, f.Domain, f.State, f.CreatedBy, f.Owner} {
		if text != nil {
			texts = append(texts, *text)
		}
	}
	return texts
}

func (f *linkFilter) given() bool {
	return len(f.texts()) > 0 || f.CreatedAfter != nil || f.CreatedBefore != nil
}

func (f *linkFilter) request(ctx context.Context, kurz *client.Client, in inWorkspace) (*kurzv1.ListLinksRequest, error) {
	owner, err := in.personID(ctx, kurz, orZero(f.Owner))
	return &kurzv1.ListLinksRequest{
		Query: orZero(f.Query), Tags: f.Tags, Campaign: orZero(f.Campaign), Domain: orZero(f.Domain), CreatedBy: orZero(f.CreatedBy), OwnerId: owner,
		State:        kurzv1.LinkState(kurzv1.LinkState_value["LINK_STATE_"+strings.ToUpper(orZero(f.State))]),
		CreatedAfter: f.CreatedAfter.timestamp(), CreatedBefore: f.CreatedBefore.timestamp(), WorkspaceId: in.Workspace, PageSize: pageSize,
	}, err
}
