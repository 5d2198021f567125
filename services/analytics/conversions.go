package analytics

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/money"
)

const (
	maxClickAgeDays = 365
	// reportTimeout limits the time from the check of a link to the start of the write. With the write's own limit
	// it is under the time after which an erasure repeats its steps, so that a purge also removes a report in flight.
	reportTimeout = 3500 * time.Millisecond
)

func (s *service) registerConversions() {
	s.process.Go("pack conversions", s.conversions.Run)
	kurzv1.RegisterConversionServiceServer(s.server, &conversionServer{
		conversions: s.conversions, vault: secrets.New(s.Stores.Control), create: peerv1.NewPeerServiceClient(s.Create),
		erasures: s.eraser.log, now: time.Now,
	})
}

// conversionServer puts neither a click id nor an external id into an error, because errors are logged.
type conversionServer struct {
	kurzv1.UnimplementedConversionServiceServer

	conversions *conversions.Store
	vault       secrets.Vault
	create      peerv1.PeerServiceClient
	erasures    *erasures.Log
	now         func() time.Time
	// root is nil until the first report.
	root atomic.Pointer[secrets.Root]
}

func (s *conversionServer) CreateConversion(ctx context.Context, req *kurzv1.CreateConversionRequest) (*kurzv1.Conversion, error) {
	c, err := conversionOf(req)
	if err != nil {
		return nil, err
	}
	root, err := s.secret(ctx)
	if err != nil {
		return nil, err
	}
	click, err := clickid.Key(root.For(clickid.KeyPurpose)).Open(req.GetClickId())
	if err != nil {
		return nil, rpc.Invalid("click_id", "this server did not make this id, or it was changed or cut short; send the whole value of "+clickid.Parameter)
	}
	now := s.now()
	if clickstats.MinuteOf(now)-click.Minute > maxClickAgeDays*clickstats.Day {
		return nil, rpc.Invalid("click_id", fmt.Sprintf("the click is over %d days old", maxClickAgeDays))
	}
	c.Link, c.Minute, c.Serial, c.Campaign, c.Digests = clickstats.LinkName(click.Link), click.Minute, click.Serial, click.Campaign, click.Digests

	workspace := auth.CallerFromContext(ctx).Workspace
	// An external id may be personal, such as an e-mail address, so only a keyed hash of it is stored.
	key := hex.EncodeToString(root.For("external id/" + workspace + "/" + req.GetExternalId())[:16])
	stored, err := s.add(ctx, workspace, click.Link, conversions.Record{Conversion: c, Key: key, ReportedAt: now.UTC().Truncate(time.Millisecond)})
	if err != nil {
		return nil, err
	}
	if field := differingField(stored.Conversion, c); field != "" {
		return nil, status.Errorf(codes.AlreadyExists,
			"external_id: it was already reported with another %s, and that report stands; give each event its own external_id", field)
	}
	return &kurzv1.Conversion{
		Name: c.Name, ExternalId: req.GetExternalId(), Amount: c.Amount, Currency: c.Currency, CreatedAt: timestamppb.New(stored.ReportedAt),
	}, nil
}

// conversionOf checks and returns what req says beside its click.
func conversionOf(req *kurzv1.CreateConversionRequest) (conversions.Conversion, error) {
	c := conversions.Conversion{Name: strings.TrimSpace(req.GetName()), Amount: req.GetAmount()}
	currency, isCurrency := money.ParseCurrency(req.GetCurrency())
	switch {
	case c.Name == "":
		return c, rpc.Invalid("name", `is blank; say what happened, such as "sale"`)
	case strings.ContainsFunc(c.Name, unicode.IsControl):
		return c, rpc.Invalid("name", "has a control character")
	case strings.TrimSpace(req.GetExternalId()) == "":
		return c, rpc.Invalid("external_id", "is blank; give your own id of this event, such as its order number")
	case c.Amount < 0:
		return c, rpc.Invalid("amount", "is negative; refunds can't be reported")
	case c.Amount > conversions.MaxAmount:
		return c, rpc.Invalid("amount", fmt.Sprintf("is over the limit of %d minor units", int64(conversions.MaxAmount)))
	case req.GetCurrency() == "" && c.Amount > 0:
		return c, rpc.Invalid("currency", "is required with an amount; give an ISO 4217 code, such as EUR")
	case req.GetCurrency() == "":
		return c, nil
	case !isCurrency:
		return c, rpc.Invalid("currency", fmt.Sprintf("%q is not an ISO 4217 code, such as EUR", req.GetCurrency()))
	}
	c.Currency = currency
	return c, nil
}

func (s *conversionServer) secret(ctx context.Context) (secrets.Root, error) {
	if known := s.root.Load(); known != nil {
		return *known, nil
	}
	root, err := s.vault.Root(ctx)
	if err == nil {
		s.root.Store(&root)
	}
	return root, err
}

// add stores r if ref is a link of workspace that has not been purged. It asks create each time, because this
// region's memory of purges lasts only a month, and is in no backup.
func (s *conversionServer) add(ctx context.Context, workspace string, ref link.Ref, r conversions.Record) (stored conversions.Record, err error) {
	limited, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	owner, err := s.create.FindOwner(limited, &peerv1.FindOwnerRequest{Domain: ref.Domain, Code: ref.Code})
	switch {
	case err != nil && status.Code(err) != codes.NotFound:
		return stored, fmt.Errorf("ask create who owns a link: %w", err)
	case owner.GetWorkspace() != workspace:
		return stored, status.Error(codes.NotFound, "click_id: the click was not on a link of this workspace")
	case owner.GetPurged() || s.erasures.Has(workspace, ref):
		return stored, status.Error(codes.FailedPrecondition, "click_id: the click's link has been purged, and takes no more conversions")
	}
	stored, err = s.conversions.Add(limited, workspace, r)
	if errors.Is(err, context.DeadlineExceeded) {
		err = rpc.ErrTimedOut
	}
	return stored, err
}

// differingField names a field of the request in which two reports differ, or returns "".
func differingField(a, b conversions.Conversion) string {
	switch {
	case a == b:
		return ""
	case a.Name != b.Name:
		return "name"
	case a.Amount != b.Amount:
		return "amount"
	case a.Currency != b.Currency:
		return "currency"
	default:
		return "click_id"
	}
}
