package create

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

var states = map[link.State]kurzv1.LinkState{
	link.Active:    kurzv1.LinkState_LINK_STATE_ACTIVE,
	link.Scheduled: kurzv1.LinkState_LINK_STATE_SCHEDULED,
	link.Expired:   kurzv1.LinkState_LINK_STATE_EXPIRED,
	link.Disabled:  kurzv1.LinkState_LINK_STATE_DISABLED,
	link.Blocked:   kurzv1.LinkState_LINK_STATE_BLOCKED,
	link.Deleted:   kurzv1.LinkState_LINK_STATE_DELETED,
}

func fromLink(l *link.Link, origin flags.Origin, now time.Time) *kurzv1.Link {
	out := &kurzv1.Link{
		Code:           l.Code,
		ShortUrl:       shortURL(l.Ref, origin),
		Url:            l.URL,
		Domain:         cmp.Or(l.Domain, origin.Host),
		CustomAlias:    l.Kind == link.Alias,
		State:          states[l.Lifetime().State(now)],
		Version:        l.Version,
		CreatedAt:      rpc.Timestamp(l.CreatedAt),
		UpdatedAt:      rpc.Timestamp(l.UpdatedAt),
		CreatedBy:      l.CreatedBy,
		OwnerId:        l.OwnerID,
		Title:          l.Title,
		Tags:           l.Tags,
		Metadata:       l.Metadata,
		ExpiresAt:      rpc.Timestamp(l.ExpiresAt),
		StartsAt:       rpc.Timestamp(l.StartsAt),
		Disabled:       l.Disabled,
		RedirectStatus: int32(l.RedirectStatus),
		DeletedAt:      rpc.Timestamp(l.DeletedAt),
		PurgedAt:       rpc.Timestamp(l.PurgedAt),
		WorkspaceId:    l.Workspace,
		ForwardQuery:   l.ForwardQuery,
		HasPassword:    l.PasswordHash != "",
		PasswordId:     passwordID(l.PasswordHash),
		MaxClicks:      l.MaxClicks,

		Campaign:         l.Campaign,
		TrackConversions: l.TrackConversions,
	}
	if l.Purged() {
		out.CreatedAt = nil // The tombstone has it only to find the link's events.
	}
	if l.Blocked() {
		out.BlockReason = l.BlockReason
	}
	for _, r := range l.Rules {
		out.Rules = append(out.Rules, &kurzv1.Rule{Url: r.URL, Country: r.Country, System: r.System, Device: r.Device, Language: r.Language})
	}
	for _, v := range l.Variants {
		out.Variants = append(out.Variants, &kurzv1.Variant{Url: v.URL, Weight: int32(v.Weight)})
	}
	return out
}

// passwordID returns an id that changes whenever the password is set. It can't be used to test a guess,
// because the hash's random salt is not revealed.
func passwordID(hash string) string {
	if hash == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(hash)))
}

// linkRequest is a request that names one link.
type linkRequest interface {
	GetDomain() string
	GetCode() string
}

func nameOf(req linkRequest) links.Name {
	return links.Name{Domain: req.GetDomain(), Code: req.GetCode()}
}

// settingsMessage has the fields that the messages for a create, an update and an import share.
type settingsMessage interface {
	GetUrl() string
	GetTitle() string
	GetTags() []string
	GetMetadata() map[string]string
	GetStartsAt() *timestamppb.Timestamp
	GetExpiresAt() *timestamppb.Timestamp
	GetDisabled() bool
	GetRedirectStatus() int32
	GetForwardQuery() bool
	GetMaxClicks() int64
	GetRules() []*kurzv1.Rule
	GetVariants() []*kurzv1.Variant
	GetCampaign() string
	GetTrackConversions() bool
}

func toSettings(m settingsMessage) (s link.Settings, err error) {
	s = link.Settings{
		URL:            m.GetUrl(),
		Title:          m.GetTitle(),
		Tags:           m.GetTags(),
		Metadata:       m.GetMetadata(),
		Disabled:       m.GetDisabled(),
		RedirectStatus: int(m.GetRedirectStatus()),
		ForwardQuery:   m.GetForwardQuery(),
		MaxClicks:      m.GetMaxClicks(),

		Campaign:         m.GetCampaign(),
		TrackConversions: m.GetTrackConversions(),
	}
	for _, r := range m.GetRules() {
		s.Rules = append(s.Rules, link.Rule{URL: r.GetUrl(), Country: r.GetCountry(), System: r.GetSystem(), Device: r.GetDevice(), Language: r.GetLanguage()})
	}
	for _, v := range m.GetVariants() {
		s.Variants = append(s.Variants, link.Variant{URL: v.GetUrl(), Weight: int(v.GetWeight())})
	}
	if s.StartsAt, err = rpc.Time("starts_at", m.GetStartsAt()); err != nil {
		return s, err
	}
	s.ExpiresAt, err = rpc.Time("expires_at", m.GetExpiresAt())
	return s, err
}

func toDraft(req *kurzv1.CreateLinkRequest) (links.Draft, error) {
	s, err := toSettings(req)
	return links.Draft{
		Settings: s, Domain: req.GetDomain(), Alias: req.GetAlias(), Password: req.GetPassword(), ReuseExisting: req.GetReuseExisting(),
		OwnerID: req.GetOwnerId(),
	}, err
}
