package cli

import (
	"cmp"
	"context"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/base/redact"
)

type webhookCommands struct {
	Add        webhookAddCommand        `cmd:"" help:"Add a URL to notify of changes to links, and print its signing secret, which is never shown again."`
	List       webhookListCommand       `cmd:"" help:"List webhooks."`
	Deliveries webhookDeliveriesCommand `cmd:"" help:"Show a webhook's recent delivery attempts, newest first."`
	Delete     webhookDeleteCommand     `cmd:"" help:"Delete a webhook, and drop its undelivered events."`
}

type webhookAddCommand struct {
	URL    string   `arg:"" help:"The URL to post events to."`
	Events []string `env:"-" name:"event" aliases:"events" help:"Which of link.created, link.updated, link.deleted, link.restored, link.blocked, link.unblocked and link.purged to send; all by default. Repeat the flag, or separate events with commas."`
	inWorkspace
	connection
}

func (c *webhookAddCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		w, err := kurz.CreateWebhook(ctx, &kurzv1.CreateWebhookRequest{Url: c.URL, Events: c.Events, WorkspaceId: c.Workspace})
		if err != nil {
			return err
		}
		return c.printResult(w, func(t table) {
			t.field("ID", w.GetId())
			t.field("URL", redact.URL(w.GetUrl()))
			t.field("Events", eventsText(w))
			t.field("Workspace", w.GetWorkspaceId())
			t.secret(w.GetSecret())
		})
	})
}

type webhookListCommand struct {
	inWorkspace
	connection
}

func (c *webhookListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.Webhook]{
			field: "webhooks", none: "No webhooks. Add one with `kurz webhook add URL`.",
			header: []string{"ID", "CREATED", "EVENTS", "URL", "STATE"},
			row: func(w *kurzv1.Webhook) []string {
				state := "ok"
				if w.GetFailing() {
					state = "failing: " + w.GetLastError()
				}
				return []string{w.GetId(), timeText(w.GetCreatedAt()), eventsText(w), clip(redact.URL(w.GetUrl()), 100), state}
			},
		}.print(c.JSON, pages(func(string) ([]*kurzv1.Webhook, string, error) {
			page, err := kurz.ListWebhooks(ctx, &kurzv1.ListWebhooksRequest{WorkspaceId: c.Workspace})
			return page.GetWebhooks(), "", err
		}))
	})
}

type webhookDeliveriesCommand struct {
	ID string `arg:"" help:"The webhook's id."`
	inWorkspace
	connection
}

func (c *webhookDeliveriesCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		name, err := c.linkNames(ctx, kurz)
		if err != nil {
			return err
		}
		return listing[*kurzv1.WebhookDelivery]{
			field: "deliveries", none: "Nothing has been sent to this webhook.",
			header: []string{"TIME", "TYPE", "EVENT", "ATTEMPT", "RESULT", "LINK", "NEXT TRY"},
			row: func(d *kurzv1.WebhookDelivery) []string {
				link := "-"
				if d.GetCode() != "" {
					link = name(&kurzv1.Link{Code: d.GetCode(), Domain: d.GetDomain()})
				}
				return []string{
					timeText(d.GetTime()), d.GetType(), d.GetEventId(), number(int64(d.GetAttempt())), cmp.Or(d.GetError(), "delivered"),
					link, cmp.Or(timeText(d.GetNextAttemptAt()), "-"),
				}
			},
		}.print(c.JSON, pages(func(string) ([]*kurzv1.WebhookDelivery, string, error) {
			page, err := kurz.ListWebhookDeliveries(ctx, &kurzv1.ListWebhookDeliveriesRequest{Id: c.ID, WorkspaceId: c.Workspace})
			return page.GetDeliveries(), "", err
		}))
	})
}

type webhookDeleteCommand struct {
	ID string `arg:"" help:"The webhook's id."`
	inWorkspace
	connection
}

func (c *webhookDeleteCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		w, err := kurz.DeleteWebhook(ctx, &kurzv1.DeleteWebhookRequest{Id: c.ID, WorkspaceId: c.Workspace})
		if err != nil {
			return err
		}
		return c.printResult(w, func(t table) { t.row("Deleted the webhook to " + redact.URL(w.GetUrl())) })
	})
}

func eventsText(w *kurzv1.Webhook) string { return cmp.Or(strings.Join(w.GetEvents(), ","), "all") }
