package edge

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

// page is an HTML response. No page quotes more of the request than the host of its referrer.
type page struct {
	status int
	body   []byte
}

var (
	notFound     = newPage(http.StatusNotFound, "Link not found", "No link is active at this address. Check that it was copied whole; capital letters can matter.")
	expired      = newPage(http.StatusGone, "This link has expired", "It was set to work for a limited time. Ask whoever shared it for a new one.")
	gone         = newPage(http.StatusGone, "This link is no longer available", "Its owner has turned it off or removed it.")
	blocked      = newPage(http.StatusGone, "This link has been blocked", "It may lead somewhere harmful, so this service no longer follows it.")
	usedUp       = newPage(http.StatusGone, "This link has been used up", "It could be opened a limited number of times. Ask whoever shared it for a new one.")
	retired      = newPage(http.StatusGone, "This link is no longer available", "Its domain has been retired.")
	suspended    = newPage(http.StatusGone, "This link is not available", "The account that it belongs to has been suspended.")
	unavailable  = newPage(http.StatusServiceUnavailable, "Please try again", "This link can’t be looked up right now. Reload the page in a moment.")
	throttled    = newPage(http.StatusTooManyRequests, "Too many unknown links", "Your network has asked for many links that don’t exist. Wait a moment, then reload the page.")
	wrongMethod  = newPage(http.StatusMethodNotAllowed, "Method not allowed", "Short links answer GET and HEAD requests.")
	badRequest   = newPage(http.StatusBadRequest, "Bad request", "The request is not valid HTTP.")
	tooSlow      = newPage(http.StatusRequestTimeout, "Request timed out", "The request did not arrive within 10 seconds.")
	bodyTooLarge = newPage(http.StatusRequestEntityTooLarge, "Request too large", "The request’s body is over 16 KiB.")
	headTooLarge = newPage(http.StatusRequestHeaderFieldsTooLarge, "Request too large", "The address and headers are over 16 KiB. Clearing this site’s cookies may help.")
)

var (
	privateLink = content{
		Label: "PRIVATE LINK", Title: "Open this link in a browser",
		Text: "It is kept for the people it was sent to, so previews and crawlers aren’t told where it leads.",
	}.render(http.StatusOK)

	passwordForm  = newForm(http.StatusOK, "")
	wrongForm     = newForm(http.StatusForbidden, "That password is wrong. Try again.")
	lockedOutForm = newForm(http.StatusTooManyRequests, "Too many wrong passwords. Wait a minute, then try again.")
	busyForm      = newForm(http.StatusServiceUnavailable, "The server is too busy to check it. Try again in a moment.")
)

// content is the data for page.html, which leaves out empty fields.
type content struct {
	Label, Title, Text string
	Destination, Note  string
	// Continue is the path that the page offers to continue to.
	Continue string
	// Form shows the password form, and Problem says why the last attempt failed.
	Form    bool
	Problem string
	// CameFrom is the origin that the form passes on.
	CameFrom string
}

func (c content) render(status int) page {
	var body bytes.Buffer
	if err := pageTemplate.Execute(&body, c); err != nil {
		panic(err) // Only a mistake in the template can cause this, whatever the content.
	}
	return page{status: status, body: body.Bytes()}
}

func newPage(status int, title, text string) page {
	return content{Label: strconv.Itoa(status), Title: title, Text: text}.render(status)
}

// form is the password page in one of its states.
type form struct {
	content content
	// direct is the page for a visitor without a referrer.
	direct page
}

func newForm(status int, problem string) form {
	c := content{
		Label: "PRIVATE LINK", Title: "This link needs a password", Text: "Whoever shared the link can give it to you.",
		Form: true, Problem: problem,
	}
	return form{content: c, direct: c.render(status)}
}

func (f form) pageFor(ctx *fasthttp.RequestCtx) page {
	f.content.CameFrom = originToPassOn(ctx)
	if f.content.CameFrom == "" {
		return f.direct
	}
	return f.content.render(f.direct.status)
}

func (p page) withStatus(status int) page { return page{status: status, body: p.body} }

// pageFor returns the page for a link that is not active. e is nil for a missing link.
func (h *Handler) pageFor(e *lookup.Entry, state link.State) page {
	switch {
	case state == link.Scheduled:
		return notFound
	case state == link.Expired:
		return expired
	case state == link.Blocked:
		return blocked
	case state == link.Disabled && h.options.Domains.Suspended(e.Workspace):
		return suspended
	default:
		return gone
	}
}

// policy is the Content-Security-Policy. It has no form-action, because Chromium would also apply that to the
// redirect after the password form.
const policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"

var pageHeaders = [...]struct{ name, value string }{
	{fasthttp.HeaderContentType, "text/html; charset=utf-8"},
	{fasthttp.HeaderCacheControl, noStore},
	{fasthttp.HeaderContentSecurityPolicy, policy},
	{fasthttp.HeaderXContentTypeOptions, "nosniff"},
}

func (h *Handler) send(ctx *fasthttp.RequestCtx, p page) {
	ctx.SetStatusCode(p.status)
	for _, header := range pageHeaders {
		ctx.Response.Header.Set(header.name, header.value)
	}
	ctx.Response.SetBodyRaw(p.body)
	h.metrics.answered(p.status)
}
