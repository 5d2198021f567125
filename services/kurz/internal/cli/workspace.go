package cli

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type workspaceCommands struct {
	Create workspaceCreateCommand `cmd:"" help:"Create a workspace. Needs the admin key."`
	List   workspaceListCommand   `cmd:"" help:"List workspaces. Needs the admin key."`
	Show   workspaceShowCommand   `cmd:"" help:"Show a workspace."`
	Edit   workspaceEditCommand   `cmd:"" help:"Change a workspace. All but --default-domain needs the admin key."`

	Suspend workspaceSuspendCommand `cmd:"" help:"Make a workspace's links answer 410, and shut out its keys and members. Needs the admin key."`
	Resume  workspaceResumeCommand  `cmd:"" help:"Lift a suspension. Needs the admin key."`
	Delete  workspaceDeleteCommand  `cmd:"" aliases:"erase" help:"Erase a suspended workspace for good. Needs the admin key."`
}

type workspaceFields struct {
	LinkQuota     *int64        `env:"-" placeholder:"N" help:"The maximum number of links in the workspace."`
	DefaultExpiry *durationFlag `env:"-" placeholder:"LENGTH" help:"The lifetime of links that are created without an expiry, such as 12h or 30d."`
}

type workspaceCreateCommand struct {
	Name string `arg:"" help:"A descriptive name."`
	workspaceFields
	connection
}

func (c *workspaceCreateCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return c.printWorkspace(kurz.CreateWorkspace(ctx, &kurzv1.CreateWorkspaceRequest{
			Name: c.Name, LinkQuota: orZero(c.LinkQuota), DefaultExpiry: c.DefaultExpiry.duration(),
		}))
	})
}

type workspaceListCommand struct{ connection }

func (c *workspaceListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.Workspace]{
			field: "workspaces", none: "No workspaces.",
			header: []string{"ID", "NAME", "LINK QUOTA", "DEFAULT EXPIRY", "CREATED", "DEFAULT DOMAIN", "STATE"},
			row: func(w *kurzv1.Workspace) []string {
				return []string{
					w.GetId(), clip(w.GetName(), 40), quotaText(w), durationText(w.GetDefaultExpiry()), timeText(w.GetCreatedAt()),
					cmp.Or(w.GetDefaultDomain(), "-"), workspaceState(w),
				}
			},
		}.print(c.JSON, pages(func(token string) ([]*kurzv1.Workspace, string, error) {
			page, err := kurz.ListWorkspaces(ctx, &kurzv1.ListWorkspacesRequest{PageSize: pageSize, PageToken: token})
			return page.GetWorkspaces(), page.GetNextPageToken(), err
		}))
	})
}

type workspaceShowCommand struct {
	ID string `arg:"" optional:"" help:"The workspace, if not the key's own."`
	connection
}

func (c *workspaceShowCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return c.printWorkspace(kurz.GetWorkspace(ctx, &kurzv1.GetWorkspaceRequest{Id: c.ID}))
	})
}

type workspaceEditCommand struct {
	ID   string  `arg:"" help:"The workspace."`
	Name *string `env:"-" help:"A new name."`
	workspaceFields
	DefaultDomain *string  `env:"-" placeholder:"HOST" help:"The domain of new links that name none."`
	Clear         []string `env:"-" enum:"link_quota,default_expiry,default_domain" placeholder:"FIELD" help:"Fields to clear: ${enum}."`
	connection
}

func (c *workspaceEditCommand) Run(ctx context.Context) error {
	var given givenFields
	given.note("name", c.Name != nil)
	given.note("link_quota", c.LinkQuota != nil)
	given.note("default_expiry", c.DefaultExpiry != nil)
	given.note("default_domain", c.DefaultDomain != nil)
	mask, err := given.mask(c.Clear, "--name, --link-quota, --default-expiry, --default-domain or --clear")
	if err != nil {
		return err
	}
	changes := &kurzv1.WorkspaceChanges{
		Name: orZero(c.Name), LinkQuota: orZero(c.LinkQuota), DefaultExpiry: c.DefaultExpiry.duration(), DefaultDomain: orZero(c.DefaultDomain),
	}
	return c.call(func(kurz *client.Client) error {
		return c.printWorkspace(kurz.UpdateWorkspace(ctx, &kurzv1.UpdateWorkspaceRequest{Id: c.ID, Workspace: changes, UpdateMask: mask}))
	})
}

type workspaceSuspendCommand struct {
	ID string `arg:"" help:"The workspace."`
	connection
}

func (c *workspaceSuspendCommand) Run(ctx context.Context) error {
	return c.setSuspended(ctx, c.ID, true)
}

type workspaceResumeCommand struct {
	ID string `arg:"" help:"The workspace."`
	connection
}

func (c *workspaceResumeCommand) Run(ctx context.Context) error {
	return c.setSuspended(ctx, c.ID, false)
}

func (c *connection) setSuspended(ctx context.Context, id string, suspended bool) error {
	if id == "" {
		// The server would take it as the key's own, and a script's unset variable must not suspend that.
		return usagef("the workspace's id is empty")
	}
	return c.call(func(kurz *client.Client) error {
		return c.printWorkspace(kurz.UpdateWorkspace(ctx, &kurzv1.UpdateWorkspaceRequest{
			Id: id, Workspace: &kurzv1.WorkspaceChanges{Suspended: suspended}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"suspended"}},
		}))
	})
}

func (c *connection) printWorkspace(w *kurzv1.Workspace, err error) error {
	if err != nil {
		return err
	}
	return c.printResult(w, func(t table) {
		t.field("ID", w.GetId())
		t.field("Name", w.GetName())
		t.field("Link quota", quotaText(w))
		t.field("Default expiry", durationText(w.GetDefaultExpiry()))
		t.field("Default domain", w.GetDefaultDomain())
		t.field("State", workspaceState(w))
		t.field("Created", timeText(w.GetCreatedAt()))
	})
}

func workspaceState(w *kurzv1.Workspace) string {
	switch {
	case w.GetErasing():
		return "being erased"
	case w.GetSuspended():
		return "suspended"
	default:
		return "active"
	}
}

func quotaText(w *kurzv1.Workspace) string {
	if w.GetLinkQuota() == 0 {
		return "none"
	}
	return number(w.GetLinkQuota())
}
