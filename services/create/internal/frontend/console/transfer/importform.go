package transfer

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// importForm holds the options of kurz import. Its inputs are named after the flags.
type importForm struct {
	DryRun, Update                           bool
	Domain, DateOrder, Zone, Encoding, Sheet string
	// MapDomains and Columns have one name=value pair on each line.
	MapDomains, Columns string
}

func readImportForm(values url.Values) importForm {
	return importForm{
		DryRun: values.Get("action") != "import", Domain: values.Get("domain"), DateOrder: values.Get("date-order"),
		Zone: values.Get("time-zone"), Encoding: values.Get("encoding"), Sheet: values.Get("sheet"),
		MapDomains: values.Get("map-domain"), Columns: values.Get("column"), Update: values.Get("update") != "",
	}
}

func (f importForm) options() (importer.Options, web.FormError) {
	o := importer.Options{
		DryRun: f.DryRun, Domain: f.Domain,
		File: linkfile.Options{DateOrder: linkfile.DateOrder(f.DateOrder), Encoding: f.Encoding, Sheet: f.Sheet, Update: f.Update},
	}
	var ok bool
	if f.Zone != "" {
		if o.File.Zone, ok = web.LoadZone(f.Zone); !ok {
			return o, web.Invalid("time-zone", "Enter a zone such as Europe/Berlin.")
		}
	}
	if o.Domains, ok = readPairs[string](f.MapDomains); !ok {
		return o, web.Invalid("map-domain", "Write each line as old.example=new.example.")
	}
	if o.File.Columns, ok = readPairs[linkfile.Field](f.Columns); !ok {
		return o, web.Invalid("column", fmt.Sprintf("Write each line as field=header. The fields are %v.", linkfile.Fields()))
	}
	return o, web.FormError{}
}

func readPairs[Name ~string](text string) (pairs map[Name]string, ok bool) {
	pairs = map[Name]string{}
	for line := range strings.Lines(text) {
		name, value, found := strings.Cut(line, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if found {
			pairs[Name(name)] = strings.TrimSpace(value)
		} else if name != "" {
			return nil, false
		}
	}
	return pairs, true
}

// Used reports whether any of the folded options is set.
func (f importForm) Used() bool { return f != importForm{DryRun: f.DryRun, Update: f.Update} }

// DateOrders are the options of the date order.
func (f importForm) DateOrders() []web.Choice {
	return web.Choose(f.DateOrder, web.Option("", "Detect it"), web.Option("dmy", "Day first (dmy): 3 April"), web.Option("mdy", "Month first (mdy): March 4"))
}
