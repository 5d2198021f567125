package cli

import (
	"context"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

type editCommand struct {
	selection
	URL *string `env:"-" name:"url" help:"A new destination."`
	fields
	AddTags    []string `env:"-" name:"add-tag" placeholder:"TAG" help:"Add a tag and keep the others, which --tag replaces. Repeat the flag, or separate tags with commas."`
	RemoveTags []string `env:"-" name:"remove-tag" placeholder:"TAG" help:"Remove a tag, in any letter case. Repeat the flag, or separate tags with commas."`
	Owner      *string  `env:"-" placeholder:"PERSON" help:"A new owner: a member's id or e-mail address."`
	Clear      []string `env:"-" enum:"title,tags,metadata,expires_at,starts_at,password,max_clicks,forward_query,rules,variants,campaign,track_conversions,owner_id" placeholder:"FIELD" help:"Fields to clear: ${enum}."`
	IfVersion  *int64   `env:"-" placeholder:"N" help:"Fail if the link is no longer at this version."`
	inWorkspace
	connection
}

func (c *editCommand) Run(ctx context.Context) error {
	one, single := c.single()
	switch err := c.check(); {
	case err != nil:
		return err
	case c.IfVersion != nil && !single:
		return usagef("--if-version applies to one link")
	case c.PasswordStdin && c.readsInput():
		return usagef("standard input can hold the links or the password, but not both")
	}
	changes, mask, err := c.maskedChanges()
	if err != nil {
		return err
	}
	return c.call(func(kurz *client.Client) error {
		if changes.OwnerId, err = c.personID(ctx, kurz, orZero(c.Owner)); err != nil {
			return err
		}
		row := protofields.Copy(&kurzv1.LinkUpdate{UpdateMask: mask}, changes)
		action := updateAction(ctx, kurz, row, &kurzv1.BatchUpdateLinksRequest{AddTags: c.AddTags, RemoveTags: c.RemoveTags, WorkspaceId: c.Workspace})
		switch {
		case !single:
			links, err := c.resolve(ctx, kurz, c.inWorkspace)
			if err != nil {
				return err
			}
			return c.runBulk(links, action)
		case c.changesTags():
			return one.find(func() error { return c.printLink(action.callOne(*one)) })
		default:
			return one.find(func() error {
				return c.printLink(kurz.UpdateLink(ctx, &kurzv1.UpdateLinkRequest{
					Code: one.Code, Domain: one.Domain, Link: changes, UpdateMask: mask, WorkspaceId: c.Workspace,
				}))
			})
		}
	})
}

func (c *editCommand) changesTags() bool { return len(c.AddTags)+len(c.RemoveTags) > 0 }

func (c *editCommand) maskedChanges() (*kurzv1.LinkChanges, *fieldmaskpb.FieldMask, error) {
	changes, given, err := c.changes()
	if err != nil {
		return nil, nil, err
	}
	changes.Url, changes.Version = orZero(c.URL), c.IfVersion
	given.note("url", c.URL != nil)
	given.note("owner_id", c.Owner != nil)
	if c.changesTags() && len(given)+len(c.Clear) == 0 {
		return changes, nil, nil
	}
	mask, err := given.mask(c.Clear, "--url, --title or another flag from `kurz edit --help`")
	return changes, mask, err
}

// updateAction sends request with a copy of row for each link.
func updateAction(ctx context.Context, kurz *client.Client, row *kurzv1.LinkUpdate, request *kurzv1.BatchUpdateLinksRequest) bulkAction {
	perCall := max(1, min(maxBatchRows, maxBatchBytes/(proto.Size(row)+1)))
	if row.GetPassword() != "" {
		perCall = min(perCall, maxBatchPasswords)
	}
	return bulkAction{done: "updated", perCall: perCall, call: func(links []target) ([]*kurzv1.BatchResult, error) {
		request.Links = nil
		for _, l := range links {
			request.Links = append(request.Links, protofields.Copy(&kurzv1.LinkUpdate{Code: l.Code, Domain: l.Domain}, row))
		}
		reply, err := kurz.BatchUpdateLinks(ctx, request)
		return reply.GetResults(), err
	}}
}

// callOne returns a link's result as a single call would.
func (a *bulkAction) callOne(l target) (*kurzv1.Link, error) {
	results, err := a.call([]target{l})
	if err != nil || len(results) == 0 {
		return nil, err
	}
	return results[0].GetLink(), status.ErrorProto(results[0].GetError())
}
