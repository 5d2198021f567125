package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/offensive"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxCandidates limits how many codes are tried for one link. No strategy has nearly that many collisions by
// chance.
const maxCandidates = 32

var collisions = telemetry.Counter("kurz.create.code_collisions", "Generated codes that were already taken.")

// Draft is a request for a link. Its PasswordHash is not set.
type Draft struct {
	link.Settings

	// Domain is a host, or empty for the workspace's default domain.
	Domain string
	// Alias is empty for a generated code.
	Alias         string
	Password      string
	ReuseExisting bool
	// OwnerID is empty for the calling person, or for no owner if a workspace's key calls.
	OwnerID string
}

// Create stores a new link. With an idempotency key, repeats of the request give the same link.
func (s *Service) Create(ctx context.Context, caller auth.Caller, d Draft, idempotencyKey string) (link.Link, error) {
	workspace, err := s.Workspace(ctx, caller.Workspace)
	if err != nil {
		return link.Link{}, fmt.Errorf("read the workspace: %w", err)
	}
	l, err := s.createIn(ctx, caller, workspace, d, idempotencyKey)
	return l, s.explainTaken(ctx, caller, workspace, d, err)
}

func (s *Service) createIn(ctx context.Context, caller auth.Caller, workspace control.Workspace, d Draft, idempotencyKey string) (link.Link, error) {
	l, err := s.prepare(ctx, caller, workspace, d)
	switch {
	case idempotencyKey != "":
		return s.createOnce(ctx, s.newRequest(keySpace(caller), idempotencyKey, fingerprint(idempotencyKey, d)), workspace, d, l, err)
	case err != nil:
		return link.Link{}, err
	case d.ReuseExisting && l.Reusable():
		return s.reuse(ctx, workspace, d, l)
	default:
		return s.insert(ctx, l, s.nextCode)
	}
}

// prepare returns the link that d asks for, without a code if that is to be generated.
func (s *Service) prepare(ctx context.Context, caller auth.Caller, workspace control.Workspace, d Draft) (link.Link, error) {
	now, token := link.TruncateTime(s.Now()), link.NewToken()
	l := link.Link{
		Settings:      d.Settings,
		Kind:          link.Exact,
		Workspace:     caller.Workspace,
		Version:       1,
		CreatedAt:     now,
		UpdatedAt:     now,
		CreatedBy:     caller.Actor(),
		CreatorUserID: caller.UserID,
		OwnerID:       cmp.Or(d.OwnerID, caller.UserID),
		CreateToken:   token,
		LastWrite:     link.Write{Token: token, Actor: caller.Actor(), Region: s.Region},
	}
	var err error
	if l.Domain, err = s.domainOfDraft(ctx, workspace, d); err != nil {
		// A repeat of a batch needs the alias to find the link that it made while the domain was usable.
		if shortcode.CheckAlias(d.Alias) == nil {
			l.Code = norm.NFC.String(d.Alias)
		}
		return l, err
	}
	if d.Alias != "" {
		if err := shortcode.CheckAlias(d.Alias); err != nil {
			return l, &FieldError{"alias", err.Error()}
		}
		if offensive.Alias(d.Alias) {
			return l, &FieldError{"alias", "reads as an offensive word; choose another"}
		}
		l.Kind, l.Code = link.Alias, norm.NFC.String(d.Alias)
	}
	if l.ExpiresAt.IsZero() && workspace.DefaultExpiry > 0 {
		l.ExpiresAt = defaultExpiry(now, l.StartsAt, workspace.DefaultExpiry)
	}
	if err := s.normalizeSettings(link.Settings{}, &l.Settings, now); err != nil {
		return l, err
	}
	if err := s.checkNewOwner(ctx, caller, d.OwnerID); err != nil {
		return l, err
	}
	l.PasswordHash, err = hashPassword(ctx, d.Password)
	return l, err
}

// defaultExpiry adds lifetime to the time at which the link starts to work. It returns no expiry if the result
// is too late for a timestamp.
func defaultExpiry(now, startsAt time.Time, lifetime time.Duration) time.Time {
	if startsAt.After(now) {
		now = startsAt
	}
	if expiry := now.Add(lifetime); expiry.Year() <= 9999 {
		return expiry
	}
	return time.Time{}
}

func hashPassword(ctx context.Context, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return password.Hash(ctx, text)
}

func (s *Service) nextCode(ctx context.Context) (string, error) {
	for {
		code, err := s.Codes.Next(ctx)
		if err != nil {
			return "", fmt.Errorf("generate a code: %w", err)
		}
		if !offensive.Code(code) {
			return code, nil
		}
	}
}

// insert stores l if the quota allows it. A link without an alias gets the first free code that next returns.
func (s *Service) insert(ctx context.Context, l link.Link, next func(context.Context) (string, error)) (link.Link, error) {
	return s.withinQuota(ctx, &l, func() (link.Link, error) {
		if l.Kind == link.Alias {
			return s.Links.Insert(ctx, l)
		}
		return s.insertGenerated(ctx, l, next)
	})
}

func (s *Service) insertGenerated(ctx context.Context, l link.Link, next func(context.Context) (string, error)) (link.Link, error) {
	for range maxCandidates {
		var err error
		if l.Code, err = next(ctx); err != nil {
			return link.Link{}, err
		}
		stored, err := s.Links.Insert(ctx, l)
		if !errors.Is(err, store.ErrTaken) {
			return stored, err
		}
		collisions.Add(1)
	}
	return link.Link{}, fmt.Errorf("%d generated codes in a row were taken", maxCandidates)
}
