package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/model/auditdiff"
)

type auditCommand struct {
	Code   string `env:"-" help:"Only the changes to this link: its code, or its whole short URL."`
	Domain string `env:"-" help:"The link's short domain, if not the default one."`
	Actor  string `env:"-" placeholder:"ID" help:"Only the changes by this key or person. A person's id includes their personal keys."`
	Type   string `env:"-" help:"Only events of this type, such as link.updated or key.revoked."`
	inWorkspace
	limitFlag
	connection
}

func (c *auditCommand) Run(ctx context.Context) error {
	limit, size := c.limit(c.JSON)
	none := "No events."
	if c.Code+c.Actor+c.Type != "" {
		none = "No events match."
	}
	return c.call(func(kurz *client.Client) error {
		name, err := c.linkNames(ctx, kurz)
		if err != nil {
			return err
		}
		events := upTo(limit, "event", c.events(ctx, kurz, size))
		if c.JSON {
			return listing[*kurzv1.AuditEvent]{field: "events"}.printJSON(events)
		}
		return printEvents(events, name, none)
	})
}

// events yields the matching events. Of the links that --code can mean, it takes the first that has any.
func (c *auditCommand) events(ctx context.Context, kurz *client.Client, size int32) iter.Seq2[*kurzv1.AuditEvent, error] {
	return func(yield func(*kurzv1.AuditEvent, error) bool) {
		for _, link := range (target{Code: c.Code, Domain: c.Domain}).candidates() {
			found := false
			for e, err := range pages(func(token string) ([]*kurzv1.AuditEvent, string, error) {
				page, err := kurz.ListAuditEvents(ctx, &kurzv1.ListAuditEventsRequest{
					Code: link.Code, Domain: link.Domain, Actor: c.Actor, Type: c.Type, PageSize: size, PageToken: token, WorkspaceId: c.Workspace,
				})
				return page.GetEvents(), page.GetNextPageToken(), err
			}) {
				found = true
				if !yield(e, err) {
					return
				}
			}
			if found {
				return
			}
		}
	}
}

// printEvents prints a table, with each event's details on indented lines below its row.
func printEvents(events iter.Seq2[*kurzv1.AuditEvent, error], linkName func(*kurzv1.Link) string, none string) error {
	// The details are put between the rows only once those are aligned, because any other line ends a column.
	var (
		rows    bytes.Buffer
		details []string
	)
	t, out, count := table{tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)}, bufio.NewWriter(os.Stdout), 0
	flush := func() error {
		if err := t.Flush(); err != nil {
			return err
		}
		for _, below := range details {
			row, _ := rows.ReadString('\n') // Each row ends in a newline, and holds no other.
			fmt.Fprint(out, row, below)
		}
		details = nil
		return out.Flush()
	}
	for e, err := range events {
		if err != nil {
			return err
		}
		if count == 0 {
			t.row("TIME", "ACTOR", "EVENT", "SUBJECT", "REASON OR CHANGED FIELDS")
			details = append(details, "")
		}
		t.row(timeText(e.GetTime()), e.GetActor(), e.GetType(), subject(e, linkName), cmp.Or(e.GetReason(), changedFields(e)))
		details = append(details, detailsOf(e))
		if count++; count%pageSize == 0 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if count == 0 {
		fmt.Fprintln(os.Stderr, none)
	}
	return flush()
}

func detailsOf(e *kurzv1.AuditEvent) string {
	var lines strings.Builder
	add := func(line string) { lines.WriteString("    " + printable(line) + "\n") }
	if name := e.GetActorName(); name != "" && name != e.GetActor() {
		add("by " + name)
	}
	for _, c := range auditdiff.Changes(e, func(t time.Time) string { return t.Format(time.RFC3339) }) {
		add(changeText(strings.TrimSpace(c.Field+" "+c.Item), c.Before, c.After))
		for _, excerpt := range c.Excerpts() {
			add(fmt.Sprintf("    …%s… -> …%s…", excerpt.Before, excerpt.After))
		}
	}
	return lines.String()
}

func changeText(field, before, after string) string {
	return fmt.Sprintf("%s: %s -> %s", field, cmp.Or(before, "(none)"), cmp.Or(after, "(none)"))
}

func subject(e *kurzv1.AuditEvent, linkName func(*kurzv1.Link) string) string {
	state := cmp.Or(e.GetAfter(), e.GetBefore())
	if l := state.GetLink(); l != nil {
		return linkName(l)
	}
	return cmp.Or(
		state.GetWorkspace().GetId(), state.GetKey().GetId(), state.GetDomain().GetHost(), state.GetWebhook().GetId(),
		state.GetMember().GetEmail(), state.GetUser().GetEmail(), state.GetInvitation().GetEmail(), state.GetReport().GetId(),
	)
}

func changedFields(e *kurzv1.AuditEvent) string {
	var names []string
	for _, field := range auditdiff.Changed(e.GetBefore(), e.GetAfter()) {
		names = append(names, string(field.Name()))
	}
	return strings.Join(names, ",")
}
