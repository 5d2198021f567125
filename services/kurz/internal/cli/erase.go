package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

// confirmation holds the flag of the commands that can't be undone.
type confirmation struct {
	Yes bool `env:"-" short:"y" help:"Do not ask for confirmation. Needed unless standard input is a terminal."`
}

// confirm says what is about to be erased, and returns nil if the user agrees.
func (c confirmation) confirm(what string) error {
	if c.Yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return usagef("this erases %s, and can't be undone; add --yes to go on", printable(what))
	}
	fmt.Fprintf(os.Stderr, "This erases %s. It can't be undone.\nType yes to go on: ", printable(what))
	// An answer that can't be read is a no.
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return errors.New("nothing was erased")
	}
	return nil
}

type purgeCommand struct {
	selection
	confirmation
	inWorkspace
	connection
}

func (c *purgeCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.call(func(kurz *client.Client) error {
		links, err := c.resolve(ctx, kurz, c.inWorkspace)
		if err != nil {
			return err
		}
		if len(links) > 0 {
			if err := c.confirm("the destination, settings, history and clicks of " + someNames(links)); err != nil {
				return err
			}
		}
		if len(links) > 0 && c.Where.given() && !c.Yes {
			// The question may have waited for long, and a link may have been restored meanwhile.
			if links, err = c.Where.stillMatching(ctx, kurz, c.inWorkspace, links); err != nil {
				return err
			}
		}
		purge := func(l target) (*kurzv1.Link, error) {
			return kurz.PurgeLink(ctx, &kurzv1.PurgeLinkRequest{Code: l.Code, Domain: l.Domain, WorkspaceId: c.Workspace})
		}
		one, ok := c.single()
		if !ok {
			return c.runBulk(links, oneByOne("purged", purge))
		}
		return one.find(func() error {
			l, err := purge(*one)
			if err != nil || c.JSON {
				return c.printLink(l, err)
			}
			_, err = fmt.Printf("Purged %s. Its code stays taken, and answers 410.\n", printable(l.GetShortUrl()))
			return err
		})
	})
}

// someNames names one link, or counts several and names the first few.
func someNames(links []chosen) string {
	const shown = 5
	if len(links) == 1 {
		return links[0].name
	}
	var names []string
	for _, l := range links[:min(len(links), shown)] {
		names = append(names, l.name)
	}
	if len(links) > shown {
		names = append(names, "…")
	}
	return fmt.Sprintf("%d links (%s)", len(links), strings.Join(names, ", "))
}

type workspaceDeleteCommand struct {
	ID string `arg:"" help:"The workspace, which must be suspended."`
	confirmation
	connection
}

func (c *workspaceDeleteCommand) Run(ctx context.Context) error {
	if c.ID == "" {
		return usagef("the workspace's id is empty")
	}
	return c.call(func(kurz *client.Client) error {
		w, err := kurz.GetWorkspace(ctx, &kurzv1.GetWorkspaceRequest{Id: c.ID})
		if err != nil {
			return err
		}
		if !w.GetSuspended() {
			return fmt.Errorf("only a suspended workspace can be erased; first run `kurz workspace suspend %s`", w.GetId())
		}
		if err := c.confirm(fmt.Sprintf("the workspace %q (%s), with all its links, clicks, keys and its audit log", w.GetName(), w.GetId())); err != nil {
			return err
		}
		if w, err = kurz.DeleteWorkspace(ctx, &kurzv1.DeleteWorkspaceRequest{Id: c.ID}); err != nil || c.JSON {
			return c.printWorkspace(w, err)
		}
		_, err = fmt.Printf("Erasing %s in the background. `kurz workspace list` shows it until that is done.\n", w.GetId())
		return err
	})
}

type accountDeleteCommand struct {
	accountArguments
	confirmation
}

func (c *accountDeleteCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		u, err := findPerson(allAccounts(ctx, kurz), "account", c.Person)
		if err != nil {
			return err
		}
		who := nameWithID(cmp.Or(u.GetEmail(), u.GetName()), u.GetUserId())
		if err := c.confirm("the account of " + who + ", with its sessions and personal keys"); err != nil {
			return err
		}
		reply, err := kurz.DeleteUser(ctx, &kurzv1.DeleteUserRequest{UserId: u.GetUserId()})
		if err != nil {
			return err
		}
		return c.printResult(reply, func(t table) {
			t.row("Erased the account " + u.GetUserId() + ". Its links stay with their workspaces.")
		})
	})
}
