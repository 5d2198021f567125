package cli

import (
	"context"
	"fmt"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type deleteCommand struct {
	selection
	inWorkspace
	connection
}

func (c *deleteCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	if one, ok := c.single(); ok {
		return c.callOn(one, func(kurz *client.Client) error {
			l, err := kurz.DeleteLink(ctx, &kurzv1.DeleteLinkRequest{Code: one.Code, Domain: one.Domain, WorkspaceId: c.Workspace})
			if err != nil || c.JSON || l.GetPurgedAt() != nil {
				return c.printLink(l, err)
			}
			_, err = fmt.Printf("Deleted %s. For 30 days, `kurz undelete` brings it back.\n", printable(l.GetShortUrl()))
			return err
		})
	}
	return c.call(func(kurz *client.Client) error {
		links, err := c.resolve(ctx, kurz, c.inWorkspace)
		if err != nil {
			return err
		}
		return c.runBulk(links, bulkAction{done: "deleted", perCall: maxBatchRows, call: func(links []target) ([]*kurzv1.BatchResult, error) {
			request := &kurzv1.BatchDeleteLinksRequest{WorkspaceId: c.Workspace}
			for _, l := range links {
				request.Links = append(request.Links, &kurzv1.LinkName{Code: l.Code, Domain: l.Domain})
			}
			reply, err := kurz.BatchDeleteLinks(ctx, request)
			return reply.GetResults(), err
		}})
	})
}

type undeleteCommand struct {
	selection
	inWorkspace
	connection
}

func (c *undeleteCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	if c.Where.given() {
		if state := orZero(c.Where.State); state != "" && state != "deleted" {
			return usagef("only deleted links can be restored; leave out --where-state")
		}
		c.Where.State = new("deleted")
	}
	return c.call(func(kurz *client.Client) error {
		restore := func(l target) (*kurzv1.Link, error) {
			return kurz.RestoreLink(ctx, &kurzv1.RestoreLinkRequest{Code: l.Code, Domain: l.Domain, WorkspaceId: c.Workspace})
		}
		if one, ok := c.single(); ok {
			return one.find(func() error { return c.printLink(restore(*one)) })
		}
		links, err := c.resolve(ctx, kurz, c.inWorkspace)
		if err != nil {
			return err
		}
		return c.runBulk(links, oneByOne("restored", restore))
	})
}
