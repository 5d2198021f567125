// Package reference has the console's API reference, which it builds from the OpenAPI description.
package reference

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/kurz-links/kurz/gen/openapi"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

//go:embed templates/*.html
var templates embed.FS

// Register adds the page to site. Like /openapi.json, it needs no key.
func Register(site *web.Site) error {
	groups, objects, err := loadReference()
	if err != nil {
		return err
	}
	site.HandlePublic("GET /reference", func(r *web.Request) error { return showReference(r, groups, objects) })
	return site.AddTemplates(templates)
}

// groupOrder lists the most used services first.
var groupOrder = []apiGroup{
	{tag: "LinkService", Name: "Links"},
	{tag: "AnalyticsService", Name: "Analytics"},
	{tag: "ConversionService", Name: "Conversions"},
	{tag: "ReportService", Name: "Shared reports"},
	{tag: "ClickService", Name: "Live clicks"},
	{tag: "TransferService", Name: "Import and export"},
	{tag: "ControlService", Name: "Workspaces, keys and domains"},
	{tag: "MemberService", Name: "Members and invitations"},
	{tag: "EventService", Name: "Webhooks and audit"},
}

// samples has the bodies of the examples, by operation id; any other is empty. The description does not say which fields are required.
var samples = map[string]string{
	"LinkService_CreateLink":             `{"url": "https://example.com/"}`,
	"LinkService_UpdateLink":             `{"url": "https://example.com/"}`,
	"LinkService_BlockLink":              `{"reason": "Phishing"}`,
	"LinkService_BatchCreateLinks":       `{"links": [{"url": "https://example.com/"}]}`,
	"LinkService_BatchUpdateLinks":       `{"links": [{"code": "CODE", "campaign": "spring"}]}`,
	"LinkService_BatchDeleteLinks":       `{"links": [{"code": "CODE"}]}`,
	"LinkService_HandOnLinks":            `{"from_owner_id": "USER_ID", "to_owner_id": "OTHER_USER_ID"}`,
	"ConversionService_CreateConversion": `{"click_id": "KURZ_ID", "name": "sale", "external_id": "order-1042", "amount": 1999, "currency": "EUR"}`,
	"ReportService_CreateReport":         `{"campaign": "spring"}`,
	"ControlService_CreateWorkspace":     `{"name": "Marketing"}`,
	"ControlService_CreateKey":           `{"name": "dashboard", "scopes": ["stats:read"]}`,
	"ControlService_CreateDomain":        `{"host": "go.example.com"}`,
	"MemberService_CreateInvitation":     `{"email": "editor@example.com", "role": "editor"}`,
	"MemberService_UpdateMember":         `{"role": "editor"}`,
	"EventService_CreateWebhook":         `{"url": "https://example.com/"}`,
}

type referencePage struct {
	web.Layout
	Origin  string
	Groups  []apiGroup
	Objects []apiObject
}

type apiGroup struct {
	tag               string
	Name, Description string
	Calls             []apiCall
}

type apiCall struct {
	ID, Method, Path, Summary, Description string
	Parameters, Body                       []apiField
	Returns                                apiField
	// Sample is the body of the example. It is empty if the call takes none.
	Sample string
	// Media is the content type of a successful response. It is empty for JSON.
	Media string
}

type apiObject struct {
	Name, Description string
	Values            []string
	Fields            []apiField
}

type apiField struct {
	Name, Type, Description string
	// Object is the object that Type names, if any.
	Object   string
	Required bool
}

func showReference(r *web.Request, groups []apiGroup, objects []apiObject) error {
	_ = r.Authenticate() // A session only adds the menu to this page.
	return r.Render(http.StatusOK, "reference", &referencePage{web.Layout{Title: "API reference", Section: "reference"}, r.ConsoleURL(), groups, objects})
}

func loadReference() (groups []apiGroup, objects []apiObject, err error) {
	var doc specification
	if err := json.Unmarshal([]byte(openapi.JSON), &doc); err != nil {
		return nil, nil, fmt.Errorf("read the OpenAPI description: %w", err)
	}
	groups = slices.Clone(groupOrder)
	group := func(tag string) *apiGroup {
		i := slices.IndexFunc(groups, func(g apiGroup) bool { return g.tag == tag })
		if i < 0 {
			i = len(groups)
			groups = append(groups, apiGroup{tag: tag, Name: tag})
		}
		return &groups[i]
	}
	for _, tag := range doc.Tags {
		group(tag.Name).Description = strings.ReplaceAll(tag.Description, "`", "")
	}
	for _, route := range slices.Sorted(maps.Keys(doc.Paths)) {
		for _, method := range []string{"post", "get", "put", "patch", "delete"} {
			if op, ok := doc.Paths[route][method]; ok && len(op.Tags) > 0 {
				g := group(op.Tags[0])
				g.Calls = append(g.Calls, doc.call(method, route, op))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Definitions)) {
		s := doc.Definitions[name]
		objects = append(objects, apiObject{name, cmp.Or(s.Description, s.Title), s.Enum, s.fields()})
	}
	return slices.DeleteFunc(groups, func(g apiGroup) bool { return len(g.Calls) == 0 }), objects, nil
}

func (doc specification) call(method, route string, op operation) apiCall {
	call := apiCall{
		ID: op.OperationID, Method: strings.ToUpper(method), Path: route, Summary: op.Summary, Description: strings.ReplaceAll(op.Description, "`", ""),
		Returns: cmp.Or(op.Responses["201"].Schema, op.Responses["200"].Schema, &schema{}).field(""),
	}
	call.Media = strings.Join(slices.DeleteFunc(slices.Clone(op.Produces), func(media string) bool { return media == "application/json" }), " or ")
	for _, p := range op.Parameters {
		if p.Schema == nil {
			f := (&schema{Type: p.Type, Format: p.Format, Items: p.Items, Description: p.Description}).field(p.Name)
			f.Type += ", in the " + p.In
			f.Required = p.Required
			call.Parameters = append(call.Parameters, f)
			continue
		}
		call.Body = cmp.Or(doc.Definitions[path.Base(p.Schema.Ref)], p.Schema).fields()
		call.Sample = cmp.Or(samples[op.OperationID], "{}")
	}
	return call
}
