package web

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	noticeCookie = "kurz_notice"
	themeCookie  = "kurz_theme"
)

//go:embed templates/*.html
var sharedTemplates embed.FS

// Layout is the data of the markup around a page. A page's data embeds it and sets Title and
// Section. Render fills in the rest.
type Layout struct {
	Title string
	// Section is the item of the main menu to highlight.
	Section string

	// Bare leaves out the menu, even for a user who is signed in.
	Bare bool
	// FormRefused tells the script to keep the input of the form that was just sent, for when it is shown again.
	FormRefused bool

	Theme       string
	SignedIn    bool
	Workspace   string
	WorkspaceID string
	// Workspaces are those that a person can switch to.
	Workspaces []*kurzv1.Membership
	Suspended  bool
	// User is the name to show for the person or the key. KeyID is empty for a person, and UserID for most keys.
	User, UserID, KeyID string
	Role                string
	MaySignOut          bool
	// OfferFirstAccount is true in the session of the first-run link, until there is an account.
	OfferFirstAccount bool
	CSRF              string
	// Here is the page's own URL, to which its forms return.
	Here   string
	May    Permissions
	Notice Notice
	Clock  Clock
}

// Permissions tells templates what the user may do. WriteAny includes the links that others own.
type Permissions struct{ Read, Write, WriteAny, Stats, Manage, Admin bool }

// Page is a pointer to a struct that embeds Layout.
type Page interface{ layout() *Layout }

func (l *Layout) layout() *Layout { return l }

// Notice is a message that is shown once, on the page that follows a change.
type Notice struct {
	// Session is the id of the only session that may see it.
	Session string `json:"session"`
	Text    string `json:"text,omitempty"`
	// Undo is a link that was just deleted.
	Undo *LinkName `json:"undo,omitempty"`
	// Copy is a new short link or secret.
	Copy string `json:"copy,omitempty"`
	// For is the person to whom Copy is to be sent.
	For string `json:"for,omitempty"`
}

// RedirectWithNotice redirects to a page that then shows n.
func (r *Request) RedirectWithNotice(path string, n Notice) error {
	n.Session = r.session.ID
	if err := SetEncryptedCookie(r, noticeCookie, n, time.Minute); err != nil {
		return err
	}
	return r.Redirect(path)
}

// AddTemplates adds each file templates/NAME.html of own as the page NAME. A file whose name starts
// with "_" is not a page, but defines templates for pages. The pages can use those of own, of others
// and of this package.
func (s *Site) AddTemplates(own fs.FS, others ...fs.FS) error {
	shared := template.New("").Funcs(template.FuncMap{
		"asset": s.assets.url, "number": humanize.Comma, "count": func(n int) string { return humanize.Comma(int64(n)) },
		"plural": Plural, "join": strings.Join, "lower": strings.ToLower,
		"field": newField, "hint": withHint, "example": withExample, "kind": withKind, "required": withRequired,
		"complete": withComplete, "focus": withFocus,
	})
	for _, files := range append([]fs.FS{sharedTemplates, own}, others...) {
		// Glob fails only for a malformed pattern.
		if names, _ := fs.Glob(files, "templates/_*.html"); len(names) > 0 {
			if _, err := shared.ParseFS(files, names...); err != nil {
				return err
			}
		}
	}
	files, _ := fs.Glob(own, "templates/[a-z]*.html")
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".html")
		if s.pages[name] != nil {
			return fmt.Errorf("two console pages have a template named %s.html; rename one", name)
		}
		page, err := shared.Clone()
		if err != nil {
			return err
		}
		if s.pages[name], err = page.ParseFS(own, file); err != nil {
			return err
		}
	}
	return nil
}

// Plural returns a number with its noun, such as "1 link" or "1,200 links".
func Plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// Render answers with the page of this name.
func (r *Request) Render(status int, name string, p Page) error {
	body, err := r.HTML(name, p)
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(body)
	return nil
}

// HTML returns the markup that Render would send.
func (r *Request) HTML(name string, p Page) ([]byte, error) {
	l := p.layout()
	l.Here = cmp.Or(l.Here, r.HTTP.URL.RequestURI())
	l.Clock = r.Clock
	if theme, err := r.HTTP.Cookie(themeCookie); err == nil && (theme.Value == "light" || theme.Value == "dark") {
		l.Theme = theme.Value
	}
	if r.Caller != nil {
		r.describeUser(l)
		if n, err := ReadEncryptedCookie[Notice](r, noticeCookie); err == nil && n.Session == r.session.ID {
			l.Notice = n
			r.ClearCookie(noticeCookie)
		}
	}
	return r.Site.Part(name, "layout", p)
}

// Part returns the markup of one of a page's templates.
func (s *Site) Part(page, name string, data any) ([]byte, error) {
	var body bytes.Buffer
	if err := s.pages[page].ExecuteTemplate(&body, name, data); err != nil {
		return nil, fmt.Errorf("render the page %s: %w", page, err)
	}
	if s.URL.Path != "" {
		return []byte(s.addBasePath.Replace(body.String())), nil
	}
	return body.Bytes(), nil
}

func (r *Request) describeUser(l *Layout) {
	c := r.Caller
	l.SignedIn, l.MaySignOut, l.CSRF = !l.Bare, !r.session.byProxy, r.formToken()
	l.Workspace, l.WorkspaceID = cmp.Or(c.GetWorkspaceName(), c.GetWorkspaceId()), c.GetWorkspaceId()
	l.Workspaces, l.Suspended = c.GetMemberships(), c.GetSuspended()
	l.User, l.UserID, l.KeyID, l.Role = cmp.Or(c.GetKeyId(), c.GetUserName()), c.GetUserId(), c.GetKeyId(), c.GetRole()
	if l.KeyID == auth.AdminKeyID {
		l.User = "Admin key"
	}
	l.OfferFirstAccount = r.session.FirstRun && l.Section == "links" && r.MayMakeFirstAccount()
	if !l.Suspended || c.GetAdmin() {
		l.May = Permissions{
			Read: r.May(auth.LinksRead), Write: r.May(auth.LinksWrite), WriteAny: r.MayChangeAnyLink(),
			Stats: r.May(auth.StatsRead), Manage: r.May(auth.WorkspaceAdmin), Admin: c.GetAdmin(),
		}
	}
}
