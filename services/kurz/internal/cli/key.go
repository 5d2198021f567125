package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type keyCommands struct {
	Create keyCreateCommand `cmd:"" help:"Create a key, and print its secret, which is never shown again."`
	List   keyListCommand   `cmd:"" help:"List the keys that are not revoked."`
	Revoke keyRevokeCommand `cmd:"" help:"Revoke a key. It stops working within 5 seconds."`
}

type keyCreateCommand struct {
	Name         string    `arg:"" optional:"" help:"A descriptive name."`
	Scopes       []string  `env:"-" name:"scope" aliases:"scopes" required:"" enum:"links:read,links:write,stats:read,conversions:write,workspace:admin" help:"What the key may do: ${enum}. Repeat the flag, or separate scopes with commas."`
	Expires      *timeFlag `env:"-" placeholder:"TIME" help:"When the key stops working, such as 2030-01-31 or 90d. By default, when the key that creates it does."`
	ForWorkspace bool      `env:"-" help:"With a personal key, create a key of the workspace, which keeps working after you leave."`
	inWorkspace
	connection
}

func (c *keyCreateCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return c.printKey(kurz.CreateKey(ctx, &kurzv1.CreateKeyRequest{
			WorkspaceId: c.Workspace, Name: c.Name, Scopes: c.Scopes, ExpiresAt: c.Expires.timestamp(), ForWorkspace: c.ForWorkspace,
			RequestId: rand.Text(),
		}))
	})
}

type keyListCommand struct {
	inWorkspace
	connection
}

func (c *keyListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.Key]{
			field: "keys", none: "No keys. Make one with `kurz key create`.",
			header: []string{"ID", "NAME", "SCOPES", "CREATED", "BY", "EXPIRES", "LAST USED", "PERSON"},
			row: func(k *kurzv1.Key) []string {
				return []string{
					k.GetId(), clip(k.GetName(), 40), strings.Join(k.GetScopes(), ","), timeText(k.GetCreatedAt()), k.GetCreatedBy(),
					cmp.Or(timeText(k.GetExpiresAt()), "never"), cmp.Or(timeText(k.GetLastUsedAt()), "-"), cmp.Or(clip(k.GetUserName(), 40), "-"),
				}
			},
		}.print(c.JSON, pages(func(string) ([]*kurzv1.Key, string, error) {
			page, err := kurz.ListKeys(ctx, &kurzv1.ListKeysRequest{WorkspaceId: c.Workspace})
			return page.GetKeys(), "", err
		}))
	})
}

type keyRevokeCommand struct {
	ID string `arg:"" help:"The key's id, not its secret."`
	connection
}

func (c *keyRevokeCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return c.printKey(kurz.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: c.ID}))
	})
}

func (c *connection) printKey(k *kurzv1.Key, err error) error {
	if err != nil {
		return err
	}
	return c.printResult(k, func(t table) {
		t.field("ID", k.GetId())
		t.field("Name", k.GetName())
		t.field("Workspace", k.GetWorkspaceId())
		t.field("Scopes", strings.Join(k.GetScopes(), ", "))
		t.field("Created", timeText(k.GetCreatedAt())+" by "+k.GetCreatedBy())
		t.field("Person", k.GetUserId())
		t.field("Expires", timeText(k.GetExpiresAt()))
		t.field("Revoked", timeText(k.GetRevokedAt()))
		t.secret(k.GetSecret())
	})
}

// secret ends a table with a secret, if there is one.
func (t table) secret(secret string) {
	if secret != "" {
		t.row("Secret", secret)
		t.row()
		t.row("Keep the secret now: it is never shown again.")
	}
}
