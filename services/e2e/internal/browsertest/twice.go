package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"sync/atomic"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// SlowProxy can hold back the answer to one POST, which leaves time for a second click.
type SlowProxy struct {
	httputil.ReverseProxy

	hold atomic.Bool
	held chan struct{}
}

// NewSlowProxy returns a proxy for the server at addr.
func NewSlowProxy(addr string) *SlowProxy {
	p := &SlowProxy{held: make(chan struct{}, 1)}
	p.Rewrite = func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", addr }
	p.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	p.ModifyResponse = func(resp *http.Response) error {
		if resp.Request.Method == http.MethodPost && p.hold.CompareAndSwap(true, false) {
			p.held <- struct{}{}
			<-resp.Request.Context().Done()
		}
		return resp.Request.Context().Err()
	}
	return p
}

// ServeHTTP keeps the request's body open while the response streams. Otherwise the first progress
// event of an import closes it, and if the proxy is still checking for its end, it drops the response.
func (p *SlowProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // httptest's server supports it.
	// The proxy may still be reading the body when net/http looks for the connection's next request, which panics.
	w.Header().Set("Connection", "close")
	p.ReverseProxy.ServeHTTP(w, r)
}

// DoubleClick clicks again after the server has acted on the first click, but before the browser gets the
// answer. The page must have come through the proxy.
func (b Page) DoubleClick(proxy *SlowProxy, selector string) {
	b.T.Helper()
	b.Do(chromedp.WaitVisible(chromedp.CSS(selector)), chromedp.ScrollIntoView(chromedp.CSS(selector)))
	box, err := chromedp.Run(b.Ctx, chromedp.Evaluate[struct{ X, Y float64 }](fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", selector)))
	rigtest.Check(b.T, err)
	proxy.hold.Store(true)
	b.Do(chromedp.MouseClickXY(box.X+10, box.Y+10))
	select {
	case <-proxy.held:
	case <-b.Ctx.Done():
		b.T.Fatalf("a click on %s sent no form", selector)
	}
	b.Do(chromedp.MouseClickXY(box.X+10, box.Y+10, chromedp.ClickCount(2)))
}

// BringToFront is the step that makes a tab the visible one.
func BringToFront() chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, page.BringToFront, cdp.Empty{})
		return err
	})
}

// Hide puts a new tab in front of this one, until BringToFront. A SecondTab would have a window of its own.
func (b Page) Hide() {
	b.T.Helper()
	_, err := cdp.Call(b.Ctx, chromedp.FromContext(b.Ctx).Browser, target.CreateTarget, target.CreateTargetParams{URL: "about:blank"})
	rigtest.Check(b.T, err)
	b.Await("document.hidden", "true")
}

// DisableScripts is the step that turns a tab's JavaScript off or on.
func DisableScripts(disabled bool) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled})
		return err
	})
}

// SecondTab opens another tab of the same browser.
func (b Page) SecondTab() Page {
	ctx, cancel := chromedp.NewContext(b.Ctx)
	b.T.Cleanup(cancel)
	other := Page{T: b.T, Ctx: ctx, Origin: b.Origin}
	other.Do(chromedp.EmulateViewport(1280, 1400))
	return other
}
