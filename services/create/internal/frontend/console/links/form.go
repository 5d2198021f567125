package links

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// linkForm holds a link's settings as they were typed, so that after an error the form can be shown as it was
// sent.
type linkForm struct {
	URL, Alias, Domain, Title, Tags string
	Campaign                        string
	StartsAt, ExpiresAt             web.TimeInput
	MaxClicks, RedirectStatus       string
	Password                        string
	RemovePassword                  bool
	ForwardQuery, TrackConversions  bool
	UTM                             utm
	Rules                           []ruleRow
	Variants                        []variantRow
	// Owner is nil if the form was sent without the menu of Owners, and then changes nothing.
	Owner  *string
	Owners []web.Choice

	Nonce       string
	Editing     bool
	HasPassword bool
	// PasswordID distinguishes the stored password from an earlier one.
	PasswordID string
	Domains    []web.Choice
	Error      web.FormError
	// Holder is set if Error says that a deleted link has the alias.
	Holder *deletedHolder
}

func newLinkForm(c web.Clock) linkForm {
	return linkForm{StartsAt: c.Input(nil), ExpiresAt: c.Input(nil), UTM: newUTM(), RedirectStatus: "302", Nonce: rand.Text()}
}

func readLinkForm(r *web.Request) linkForm {
	f := linkForm{
		URL: r.Trimmed("url"), Alias: r.Trimmed("alias"), Domain: r.Posted("domain"), Title: r.Trimmed("title"), Tags: r.Trimmed("tags"),
		StartsAt: r.PostedTime("starts_at"), ExpiresAt: r.PostedTime("expires_at"),
		MaxClicks: r.Trimmed("max_clicks"), RedirectStatus: r.Posted("redirect_status"),
		Password: r.Posted("password"), RemovePassword: r.Posted("remove_password") != "", ForwardQuery: r.Posted("forward_query") != "",
		Campaign: r.Trimmed("campaign"), TrackConversions: r.Posted("track_conversions") != "",
		UTM: readUTM(r), Rules: readRules(r.HTTP.PostForm), Variants: readVariants(r.HTTP.PostForm), Nonce: r.Posted("nonce"),
	}
	if r.HTTP.PostForm.Has(ownerField) {
		f.Owner = new(r.Posted(ownerField))
	}
	return f
}

func formOf(l *kurzv1.Link, clock web.Clock) linkForm {
	f := linkForm{
		URL: l.GetUrl(), Title: l.GetTitle(), Tags: JoinTags(l.GetTags()), Campaign: l.GetCampaign(), TrackConversions: l.GetTrackConversions(),
		StartsAt: clock.Input(l.GetStartsAt()), ExpiresAt: clock.Input(l.GetExpiresAt()),
		RedirectStatus: strconv.Itoa(int(l.GetRedirectStatus())), ForwardQuery: l.GetForwardQuery(),
		Editing: true, HasPassword: l.GetHasPassword(), PasswordID: l.GetPasswordId(), Owner: new(l.GetOwnerId()),
	}
	if l.GetMaxClicks() > 0 {
		f.MaxClicks = strconv.FormatInt(l.GetMaxClicks(), 10)
	}
	for _, r := range l.GetRules() {
		f.Rules = append(f.Rules, rowOfRule(r))
	}
	for _, variant := range l.GetVariants() {
		f.Variants = append(f.Variants, rowOfVariant(variant))
	}
	f.UTM = utmOf(f.destinations())
	return f
}

// destinations points to the link's URL, then to those of its rules, then to those of its variants.
func (f *linkForm) destinations() []*string {
	all := []*string{&f.URL}
	for i := range f.Rules {
		all = append(all, &f.Rules[i].URL)
	}
	for i := range f.Variants {
		all = append(all, &f.Variants[i].URL)
	}
	return all
}

// withUTM returns a copy of f whose destinations and campaign follow the UTM builder, and whether some destination
// kept a value of its own instead of following a change.
func (f linkForm) withUTM() (applied linkForm, keptOwn bool) {
	f.Rules, f.Variants = slices.Clone(f.Rules), slices.Clone(f.Variants)
	f.Campaign = f.UTM.campaignFor(f.Campaign)
	keptOwn = f.UTM.applyTo(f.destinations())
	return f, keptOwn
}

func (f linkForm) changes() (*kurzv1.LinkChanges, web.FormError) {
	if f.URL == "" {
		return nil, web.Invalid("url", "Enter the URL that the link should lead to.")
	}
	if f.contradictsPassword() {
		return nil, web.Invalid("password", `You entered a new password and also ticked "Remove the password", so nothing was saved. `+
			"To change the password, untick the box and enter it again. To remove it, leave this field empty.")
	}
	f, _ = f.withUTM()
	out := &kurzv1.LinkChanges{
		Url: f.URL, Title: f.Title, Tags: splitTags(f.Tags), Password: f.Password, ForwardQuery: f.ForwardQuery,
		StartsAt: f.StartsAt.At, ExpiresAt: f.ExpiresAt.At, Campaign: f.Campaign, TrackConversions: f.TrackConversions,
	}
	if f.Owner != nil {
		out.OwnerId = *f.Owner
	}
	if f.StartsAt.Problem != "" {
		return nil, web.Invalid("starts_at", f.StartsAt.Problem)
	}
	if f.ExpiresAt.Problem != "" {
		return nil, web.Invalid("expires_at", f.ExpiresAt.Problem)
	}
	limit, err := strconv.ParseUint(cmp.Or(f.MaxClicks, "0"), 10, 63)
	if err != nil {
		return nil, web.Invalid("max_clicks", "Enter a whole number, or leave it empty for no limit.")
	}
	redirect, err := strconv.ParseUint(cmp.Or(f.RedirectStatus, "0"), 10, 16)
	if err != nil {
		return nil, web.Invalid("redirect_status", "Choose one from the list.")
	}
	out.MaxClicks, out.RedirectStatus = int64(limit), int32(redirect)
	return out, f.addRouting(out)
}

func (f linkForm) contradictsPassword() bool { return f.Password != "" && f.RemovePassword }

// fields returns the names of the fields beside which an error can be shown.
func (f linkForm) fields() []string {
	names := []string{
		"url", "title", "tags", "campaign", "starts_at", "expires_at", "password", "max_clicks", "redirect_status", "track_conversions", "rules", "variants",
	}
	if len(f.OwnerChoices()) > 0 {
		names = append(names, ownerField)
	}
	if !f.Editing {
		names = append(names, "alias", "domain")
	}
	for i := range f.Rules {
		names = append(names, rowName("rules", i))
	}
	for i := range f.Variants {
		names = append(names, rowName("variants", i))
	}
	return names
}

// Expanded reports whether the options start out visible, because one is in use or has an error.
func (f linkForm) Expanded() bool {
	typed := f.Alias + f.Title + f.Tags + f.Campaign + f.StartsAt.Text + f.ExpiresAt.Text + f.MaxClicks + f.Password
	return typed != "" || f.TrackConversions || f.UTM.Used() || len(f.Rules)+len(f.Variants) > 0 || f.Error.Field != "" && f.Error.Field != "url"
}

// Statuses are the options of the redirect status.
func (f linkForm) Statuses() []web.Choice {
	return web.Choose(f.RedirectStatus, web.Option("302", "302, temporary"), web.Option("301", "301, permanent"),
		web.Option("307", "307, temporary"), web.Option("308", "308, permanent"))
}

// oneLine changes text as a round trip through a text input does.
func oneLine(text string) string {
	return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD").Replace(text))
}
