package cli

import (
	"cmp"
	"context"
	"iter"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type accountCommands struct {
	List    accountListCommand    `cmd:"" help:"List all accounts, with their workspaces and roles."`
	Promote accountPromoteCommand `cmd:"" help:"Make a person a server admin, who may do all that the admin key may."`
	Demote  accountDemoteCommand  `cmd:"" help:"Undo that. The person keeps their roles in workspaces."`
	Delete  accountDeleteCommand  `cmd:"" aliases:"erase" help:"Erase a person's account for good. Their links stay."`
}

func allAccounts(ctx context.Context, kurz *client.Client) iter.Seq2[*kurzv1.User, error] {
	return pages(func(token string) ([]*kurzv1.User, string, error) {
		// The server reads the workspaces of each account, so a full page could outlast the call's deadline.
		page, err := kurz.ListUsers(ctx, &kurzv1.ListUsersRequest{PageSize: 100, PageToken: token})
		return page.GetUsers(), page.GetNextPageToken(), err
	})
}

type accountListCommand struct{ connection }

func (c *accountListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.User]{
			field: "users", none: "No accounts. Invite somebody with `kurz invite EMAIL`.",
			header: []string{"ID", "EMAIL", "SERVER ADMIN", "NAME", "WORKSPACES"},
			row: func(u *kurzv1.User) []string {
				return []string{u.GetUserId(), cmp.Or(u.GetEmail(), "-"), serverAdminText(u), clip(u.GetName(), 40), clip(membershipsText(u), 100)}
			},
		}.print(c.JSON, allAccounts(ctx, kurz))
	})
}

// accountArguments is what the commands that change an account take.
type accountArguments struct {
	Person string `arg:"" help:"The person's e-mail address or id."`
	connection
}

type accountPromoteCommand struct{ accountArguments }

func (c *accountPromoteCommand) Run(ctx context.Context) error { return c.setAdmin(ctx, true) }

type accountDemoteCommand struct{ accountArguments }

func (c *accountDemoteCommand) Run(ctx context.Context) error { return c.setAdmin(ctx, false) }

func (c *accountArguments) setAdmin(ctx context.Context, admin bool) error {
	return c.call(func(kurz *client.Client) error {
		u, err := findPerson(allAccounts(ctx, kurz), "account", c.Person)
		if err != nil {
			return err
		}
		if u, err = kurz.UpdateUser(ctx, &kurzv1.UpdateUserRequest{UserId: u.GetUserId(), Admin: &admin}); err != nil {
			return err
		}
		return c.printResult(u, func(t table) {
			t.field("ID", u.GetUserId())
			t.field("Name", u.GetName())
			t.field("E-mail", u.GetEmail())
			t.field("Server admin", serverAdminText(u))
			t.field("Workspaces", membershipsText(u))
		})
	})
}

func serverAdminText(u *kurzv1.User) string {
	if u.GetAdmin() {
		return "yes"
	}
	return "no"
}

func membershipsText(u *kurzv1.User) string {
	var parts []string
	for _, m := range u.GetMemberships() {
		parts = append(parts, m.GetWorkspaceId()+":"+m.GetRole())
	}
	return cmp.Or(strings.Join(parts, ","), "none")
}
