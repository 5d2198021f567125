package create

import (
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func toImportRow(row *links.ImportRow, p *kurzv1.PortableLink, now time.Time) (err error) {
	// Validation is slow, so it leaves out the common fields, which the import checks by itself.
	unchecked := protofields.Copy(&kurzv1.LinkChanges{}, p)
	unchecked.Url, unchecked.Title, unchecked.Tags, unchecked.RedirectStatus = "", "", nil, 0
	unchecked.StartsAt, unchecked.ExpiresAt, unchecked.Version = nil, nil, nil
	if proto.Size(unchecked) > 0 {
		if err := rpc.Validate(unchecked); err != nil {
			return err
		}
	}
	row.HadPassword, row.Password = p.GetHasPassword(), p.GetPassword()
	l := &row.Link
	if l.Settings, err = toSettings(p); err != nil {
		return err
	}
	l.Ref = link.Ref{Domain: p.GetDomain(), Code: p.GetCode()}
	l.PasswordHash = p.GetPasswordHash()
	l.Version = p.GetVersion()
	l.CreatedBy = p.GetCreatedBy()
	l.Import = link.Import{Clicks: p.GetClicks(), ClicksUsed: p.GetClicksUsed()}
	if p.GetCustomAlias() {
		l.Kind = link.Alias
	}
	if p.GetBlocked() {
		l.BlockedAt, l.BlockReason = link.TruncateTime(now), p.GetBlockReason()
	}
	if l.CreatedAt, err = rpc.Time("created_at", p.GetCreatedAt()); err != nil {
		return err
	}
	l.UpdatedAt, err = rpc.Time("updated_at", p.GetUpdatedAt())
	return err
}

func toImportResult(row *links.ImportRow, origin flags.Origin, dryRun bool) *kurzv1.ImportResult {
	// Moved is set for a refused row too: the importer uses that to ask about a domain.
	out := &kurzv1.ImportResult{Moved: row.Moved}
	if dryRun {
		out.Places = row.Places()
	}
	switch row.Outcome {
	case links.Refused:
		out.Outcome, out.Reason = kurzv1.ImportOutcome_IMPORT_OUTCOME_REFUSED, status.Convert(row.Err).Message()
		return out
	case links.Present:
		out.Outcome = kurzv1.ImportOutcome_IMPORT_OUTCOME_PRESENT
		if row.Existing != nil {
			out.Warnings = row.Warnings
		}
	case links.Updated:
		out.Outcome, out.Warnings = kurzv1.ImportOutcome_IMPORT_OUTCOME_UPDATED, row.Warnings
	case links.Imported:
		out.Outcome, out.Warnings = kurzv1.ImportOutcome_IMPORT_OUTCOME_IMPORTED, row.Warnings
		if dryRun {
			out.Receipt = row.Receipt()
		}
	}
	out.ShortUrl = shortURL(row.Link.Ref, origin)
	return out
}

// toPortable converts a link for an export. The caller adds the click counts, which the record does not hold.
func toPortable(l *link.Link, withHash bool) *kurzv1.PortableLink {
	out := protofields.Copy(&kurzv1.PortableLink{}, fromLink(l, flags.Origin{}, time.Time{}))
	out.Blocked = l.Blocked()
	if withHash {
		out.PasswordHash = l.PasswordHash
	}
	return out
}
