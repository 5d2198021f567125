package links

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// editable is a field of the edit form. Only the fields that the user changed are saved, because a form rounds
// times to minutes, drops line breaks, and does not show some fields at all.
type editable struct {
	path, label string
	// text is the value for users to read. identity differs if and only if the value does.
	text, identity func(*linkForm) string
	copyValue      func(to, from *linkForm)
}

// editableAs describes a field of any type. format must give different texts for different values.
func editableAs[T any](path, label string, format func(T) string, at func(*linkForm) *T) editable {
	text := func(f *linkForm) string { return oneLine(format(*at(f))) }
	return editable{path, label, text, text, func(to, from *linkForm) { *at(to) = *at(from) }}
}

// editableTime compares instants, because the script may show the form in another zone than it was rendered in.
func editableTime(path, label string, at func(*linkForm) *web.TimeInput) editable {
	e := editableAs(path, label, web.TimeInput.String, at)
	e.identity = func(f *linkForm) string { return at(f).Instant() }
	return e
}

func editableOf(path, label string, at func(*linkForm) *string) editable {
	return editableAs(path, label, oneLine, at)
}

var editables = []editable{
	editableOf("url", "Destination", func(f *linkForm) *string { return &f.URL }),
	editableOf("title", "Title", func(f *linkForm) *string { return &f.Title }),
	editableOf("tags", "Tags", func(f *linkForm) *string { return &f.Tags }),
	editableOf("campaign", "Campaign", func(f *linkForm) *string { return &f.Campaign }),
	editableTime("starts_at", "Start", func(f *linkForm) *web.TimeInput { return &f.StartsAt }),
	editableTime("expires_at", "Expiry", func(f *linkForm) *web.TimeInput { return &f.ExpiresAt }),
	editableOf("max_clicks", "Click limit", func(f *linkForm) *string { return &f.MaxClicks }),
	editableOf("redirect_status", "Redirect", func(f *linkForm) *string { return &f.RedirectStatus }),
	editableAs("forward_query", "Passing on the query", web.YesOrNo, func(f *linkForm) *bool { return &f.ForwardQuery }),
	editableAs("track_conversions", "Tracking conversions", web.YesOrNo, func(f *linkForm) *bool { return &f.TrackConversions }),
	editableAs("rules", "Rules", describeRows[ruleRow], func(f *linkForm) *[]ruleRow { return &f.Rules }),
	editableAs("variants", "A/B split", describeRows[variantRow], func(f *linkForm) *[]variantRow { return &f.Variants }),
}

func (e editable) fingerprint(f *linkForm) string { return fingerprint(e.path, e.identity(f)) }

// fingerprint lets a form remember what a field held when it was rendered.
func fingerprint(name, text string) string {
	return fmt.Sprintf("%.9x", sha256.Sum256([]byte(name+"="+text)))
}

type editPage struct {
	web.Layout
	Link linkView
	Form linkForm
	// Version and Base describe the link as it was when the form was rendered. Base lists its fingerprints.
	Version, Base string
	Conflict      web.Conflict
}

func newEditPage(r *web.Request, clock web.Clock) (*editPage, error) {
	name := r.LinkName()
	l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return nil, err
	}
	if err := checkOwner(r, l); err != nil {
		return nil, err
	}
	p := &editPage{Layout: web.Layout{Title: "Edit " + web.NameOf(l).String(), Section: "links"}, Form: formOf(l, clock), Version: strconv.FormatInt(l.GetVersion(), 10)}
	p.Link = viewOf(l, &p.Layout)
	p.Form.Owners = ownerOptions(r, l)
	p.Base = strings.Join(p.Form.fingerprints(), " ")
	return p, nil
}

// fingerprints has an entry for each editable field, the stored password, the owner and each destination.
func (f linkForm) fingerprints() []string {
	all := []string{fingerprint("password", f.PasswordID), fingerprint(ownerField, *f.Owner)}
	for _, e := range editables {
		all = append(all, e.fingerprint(&f))
	}
	return append(all, f.knownDestinations()...)
}

func showEdit(r *web.Request) error {
	p, err := newEditPage(r, r.Clock)
	if err != nil {
		return err
	}
	return r.Render(http.StatusOK, "edit", p)
}

func editLink(r *web.Request) error {
	if err := checkOwnerOfNamed(r); err != nil {
		return err
	}
	form, base, name := readLinkForm(r), strings.Fields(r.Posted("base")), r.LinkName()
	form.Editing = true
	version, err := strconv.ParseInt(r.Posted("version"), 10, 64)
	if err != nil {
		return web.Errorf(http.StatusBadRequest, "The form does not say which version of the link it changes. Reload it and try again.")
	}
	var changes *kurzv1.LinkChanges
	if changes, form.Error = form.changes(); form.Error.Text == "" {
		changes.Version = &version
		var saved *kurzv1.Link
		saved, err = r.API.Links.UpdateLink(r.Ctx, &kurzv1.UpdateLinkRequest{
			Code: name.Code, Domain: name.Domain, Link: changes, UpdateMask: &fieldmaskpb.FieldMask{Paths: form.changed(base)}, AllowRepeat: true,
		})
		if err == nil {
			return r.RedirectWithNotice(name.At("/link"), web.Notice{Text: form.outcome(saved, base)})
		}
	}

	p, readErr := newEditPage(r, r.FormClock())
	if readErr != nil {
		// Show the user's input again, even without the link's details.
		p = &editPage{Layout: web.Layout{Title: "Edit " + name.String(), Section: "links"}, Link: linkView{Name: name}}
	}
	form.Owners = p.Form.Owners
	if readErr != nil && form.Owner != nil {
		form.Owners = withOption([]web.Choice{web.Option("", noOwner)}, *form.Owner, "As you chose")
	}
	if err != nil {
		form.refuse(r, err)
	}
	if form.Error.Field == "password" && form.contradictsPassword() {
		form.Password = ""
	}
	form.HasPassword = p.Form.HasPassword || readErr != nil && form.RemovePassword
	if readErr == nil && status.Code(err) == codes.Aborted && p.Link.GetVersion() != version {
		p.Conflict = form.rebase(base, &p.Form)
		form.Error.Text = p.Conflict.Explain("link")
		if p.Link.GetDeletedAt() != nil {
			form.Error.Text = "Somebody deleted this link while you were editing, so nothing was saved. Restore it in another tab, then save again."
		}
	} else {
		p.Version, p.Base = r.Posted("version"), r.Posted("base")
	}
	p.Form = form
	return r.Render(form.Error.HTTPStatus(), "edit", p)
}

// changed returns the update mask. It is never empty, because an empty mask would mean every field that is
// set.
func (f linkForm) changed(base []string) []string {
	f, _ = f.withUTM()
	paths := []string{"version"}
	for _, e := range editables {
		if !slices.Contains(base, e.fingerprint(&f)) {
			paths = append(paths, e.path)
		}
	}
	if f.ownerChanged(base) {
		paths = append(paths, ownerField)
	}
	if f.Password != "" || f.RemovePassword {
		paths = append(paths, "password")
	}
	return paths
}

// rebase copies from current the fields that the user did not change, and returns what each side changed.
func (f *linkForm) rebase(base []string, current *linkForm) (c web.Conflict) {
	for _, e := range editables {
		theirs, yours := !slices.Contains(base, e.fingerprint(current)), !slices.Contains(base, e.fingerprint(f))
		c = c.With(web.FieldChange{
			Field: e.label, Theirs: web.NewValue(theirs, e.text(current)), Yours: web.NewValue(yours, e.text(f)),
			Clash: theirs && yours && e.identity(current) != e.identity(f),
		})
		if !yours {
			e.copyValue(f, current)
		}
	}
	c = append(c, f.UTM.rebase(current.UTM)...)
	return c.With(f.rebaseOwner(base, current)).With(f.rebasePassword(base, current))
}

// rebasePassword says what each side did to the password, without revealing it.
func (f *linkForm) rebasePassword(base []string, current *linkForm) web.FieldChange {
	const set, removed = "set a new password", "removed the password"
	change := web.FieldChange{Field: "Password"}
	if !slices.Contains(base, fingerprint("password", current.PasswordID)) {
		change.Theirs = removed
		if current.HasPassword {
			change.Theirs = set
		}
	}
	switch {
	case f.Password != "":
		change.Yours = set
		change.Clash = change.Theirs != ""
	case f.RemovePassword && change.Theirs == set:
		// The box was ticked for a password that has since been replaced. To remove the new one, the user must
		// tick it again.
		f.RemovePassword = false
		change.Yours = "removed the old password; tick the box again to remove theirs"
	case f.RemovePassword:
		change.Yours = removed
	}
	return change
}
