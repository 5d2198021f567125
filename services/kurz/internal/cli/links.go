package cli

import (
	"context"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type showCommand struct {
	target
	inWorkspace
	connection
}

func (c *showCommand) Run(ctx context.Context) error {
	return c.callOn(&c.target, func(kurz *client.Client) error {
		return c.printLink(kurz.GetLink(ctx, &kurzv1.GetLinkRequest{Code: c.Code, Domain: c.Domain, WorkspaceId: c.Workspace, WithCreator: !c.JSON}))
	})
}

type lookUpCommand struct {
	ShortURL string `arg:"" name:"short-url" help:"A short URL as it was pasted, or a code."`
	connection
}

func (c *lookUpCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return c.printLink(kurz.LookUpLink(ctx, &kurzv1.LookUpLinkRequest{ShortUrl: c.ShortURL}))
	})
}

type blockCommand struct {
	target
	Reason string `env:"-" help:"The reason for the takedown. The link's owner sees it; visitors do not."`
	inWorkspace
	connection
}

func (c *blockCommand) Run(ctx context.Context) error {
	return c.callOn(&c.target, func(kurz *client.Client) error {
		return c.printLink(kurz.BlockLink(ctx, &kurzv1.BlockLinkRequest{Code: c.Code, Domain: c.Domain, Reason: c.Reason, WorkspaceId: c.Workspace}))
	})
}

type unblockCommand struct {
	target
	Reason string `env:"-" help:"The reason, for the audit log."`
	inWorkspace
	connection
}

func (c *unblockCommand) Run(ctx context.Context) error {
	return c.callOn(&c.target, func(kurz *client.Client) error {
		return c.printLink(kurz.UnblockLink(ctx, &kurzv1.UnblockLinkRequest{Code: c.Code, Domain: c.Domain, Reason: c.Reason, WorkspaceId: c.Workspace}))
	})
}
