package settings

import (
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/redact"
)

var webhookEvents = []string{"link.created", "link.updated", "link.deleted", "link.restored", "link.blocked", "link.unblocked", "link.purged"}

type webhooksPage struct {
	web.Layout
	Webhooks []*kurzv1.Webhook
	URL      string
	Nonce    string
	Events   []web.Choice
	Error    web.FormError
}

type deliveriesPage struct {
	web.Layout
	Webhook    *kurzv1.Webhook
	Deliveries []deliveryRow
}

type deliveryRow struct {
	*kurzv1.WebhookDelivery
	Link web.LinkName
	// Retried means that a later attempt at the same event is listed.
	Retried bool
}

// listWebhooks returns the workspace's webhooks, with the passwords in their URLs masked.
func listWebhooks(r *web.Request) ([]*kurzv1.Webhook, error) {
	reply, err := r.API.Events.ListWebhooks(r.Ctx, &kurzv1.ListWebhooksRequest{})
	for _, hook := range reply.GetWebhooks() {
		hook.Url = redact.URL(hook.GetUrl())
	}
	return reply.GetWebhooks(), err
}

func showWebhooks(r *web.Request) error {
	return renderWebhooks(r, "", webhookEvents, web.FormError{})
}

func renderWebhooks(r *web.Request, url string, chosen []string, formErr web.FormError) error {
	hooks, err := listWebhooks(r)
	if err != nil {
		return err
	}
	p := &webhooksPage{Layout: web.Layout{Title: "Webhooks", Section: "settings"}, Webhooks: hooks, URL: url, Nonce: r.Nonce(), Error: formErr}
	for _, event := range webhookEvents {
		p.Events = append(p.Events, web.Choice{Value: event, Chosen: slices.Contains(chosen, event)})
	}
	return r.Render(formErr.HTTPStatus(), "webhooks", p)
}

func createWebhook(r *web.Request) error {
	req := &kurzv1.CreateWebhookRequest{Url: r.Trimmed("url"), Events: r.HTTP.PostForm["events"], RequestId: r.IdempotencyKey()}
	// The API takes an empty list to mean all events, which a user who unticked every box does not want.
	if len(req.GetEvents()) == 0 {
		return renderWebhooks(r, req.GetUrl(), nil, web.Invalid("events", "Choose at least one."))
	}
	hook, err := r.API.Events.CreateWebhook(r.Ctx, req)
	if err != nil {
		return renderWebhooks(r, req.GetUrl(), req.GetEvents(), web.FormErrorOf(err, "url", "events"))
	}
	return r.RedirectWithNotice("/settings/webhooks", web.Notice{Copy: hook.GetSecret()})
}

func showDeliveries(r *web.Request) error {
	hooks, err := listWebhooks(r)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(hooks, func(h *kurzv1.Webhook) bool { return h.GetId() == r.Query("id") })
	if i < 0 {
		return web.Errorf(http.StatusNotFound, "This workspace has no such webhook.")
	}
	reply, err := r.API.Events.ListWebhookDeliveries(r.Ctx, &kurzv1.ListWebhookDeliveriesRequest{Id: r.Query("id")})
	if err != nil {
		return err
	}
	p := &deliveriesPage{Layout: web.Layout{Title: "Webhooks", Section: "settings"}, Webhook: hooks[i]}
	listed := map[string]bool{}
	for _, d := range reply.GetDeliveries() {
		p.Deliveries = append(p.Deliveries, deliveryRow{WebhookDelivery: d, Link: web.NameOf(d), Retried: listed[d.GetEventId()]})
		listed[d.GetEventId()] = true
	}
	return r.Render(http.StatusOK, "deliveries", p)
}

func deleteWebhook(r *web.Request) error {
	_, err := r.API.Events.DeleteWebhook(r.Ctx, &kurzv1.DeleteWebhookRequest{Id: r.Posted("id")})
	if status.Code(err) == codes.NotFound {
		return r.RedirectWithNotice("/settings/webhooks", web.Notice{Text: "The webhook is already deleted."})
	}
	if err != nil {
		return err
	}
	return r.RedirectWithNotice("/settings/webhooks", web.Notice{Text: "Deleted the webhook."})
}
