package links

import (
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// deletedHolder is a deleted link that has the alias which the user asked for.
type deletedHolder struct{ web.LinkName }

// InBin returns the URL of a search of the bin for the link.
func (h deletedHolder) InBin() string { return web.URL("/bin", url.Values{"q": {h.Code}}) }

// refuse puts a service's refusal into the form, in the form's own words and time zone.
func (f *linkForm) refuse(r *web.Request, err error) {
	f.Error = web.FormErrorOf(err, f.fields()...).InZoneOf(r.FormClock())
	if f.Error.Field == "expires_at" {
		f.Error.Text = strings.Replace(f.Error.Text, "starts_at", "the start", 1)
	}
	if status.Code(err) == codes.AlreadyExists {
		f.Error.Field = "alias"
	}
	if holder, ok := rpc.HolderOf(err); ok {
		f.Holder = &deletedHolder{web.LinkName{Code: holder.Code, Domain: holder.Domain}}
	}
}
