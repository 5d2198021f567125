package links

import (
	"context"
	"fmt"
	"math"

	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Outcome is the result of importing one row.
type Outcome uint8

// A row is Imported only if this call stored it. It is Present if its link already existed, or Updated if
// the row also changed that link.
const (
	Refused Outcome = iota
	Imported
	Present
	Updated
)

// ImportRow is one row of an import. Import skips a row whose Err is already set.
type ImportRow struct {
	// Link is the link as its source had it, so Domain is a host and Code may be empty. Import converts it to
	// its stored form.
	Link link.Link
	// HadPassword means that the link had a password at its source. Password and Link.PasswordHash may still
	// both be empty.
	HadPassword bool
	Password    string
	// Fields names what the row changes in a link that exists, and Inexact what a spreadsheet may have
	// rewritten. Both hold names from the API, and count only with ImportOptions.UpdateExisting.
	Fields, Inexact []string

	// Existing is the link that an update found for the row, as it was before. Link is then its new version.
	Existing *link.Link

	Outcome Outcome
	// Err says why the row is Refused.
	Err error
	// Moved means that the workspace can't use the row's domain, so the link goes to the default domain.
	Moved    bool
	Warnings []string

	// valid means that the row passed its own checks. Only another link or the quota can still refuse it.
	valid bool
	// alias means that the code should match in any letter case.
	alias bool
	// generated counts the codes that have been derived for a row that came without one.
	generated int
	// unusableHash is the row's password hash if this server can't use it. It is not stored.
	unusableHash string
}

// ImportOptions apply to all rows of a call.
type ImportOptions struct {
	// RequiredDomains must all be usable by the caller.
	RequiredDomains []string
	// OwnerID is as in a Draft. A link that is already present keeps its owner.
	OwnerID string
	DryRun  bool
	// Receipts and EarlierLinks describe what the earlier calls of a dry run would have stored.
	Receipts     [][]byte
	EarlierLinks int64
	// UpdateExisting lets a row change the link that has its code.
	UpdateExisting bool
	// AdmitNewCodes is called in an update before any write, with the number of rows whose code leads to no
	// link of the workspace. Its error ends the call.
	AdmitNewCodes func(n int) error
}

// importCall is the state of one call of Import.
type importCall struct {
	*Service
	ImportOptions

	caller    auth.Caller
	workspace control.Workspace
	ids       *identities
	// write marks the links that this call stores.
	write link.Write
	rows  []ImportRow
}

// Import sets each row's outcome. If rows compete for a code or the quota, the earlier row wins, but moved
// rows come after all others. After an error, only the rows marked Imported are known to be stored, and the
// call can be repeated.
//
// Import reads the slots of the rows' codes, plans each row's outcome from them, and then writes. A dry run
// stops before the write. If another writer takes a slot meanwhile, the remaining rows are planned again.
func (s *Service) Import(ctx context.Context, caller auth.Caller, rows []ImportRow, o ImportOptions) error {
	m := &importCall{Service: s, ImportOptions: o, caller: caller, rows: rows}
	if err := m.prepareRows(ctx); err != nil {
		return err
	}
	if err := m.updateExisting(ctx); err != nil {
		return err
	}
	for range maxCandidates {
		p, err := m.plan(ctx)
		if err != nil {
			return err
		}
		if p.needsReread {
			continue
		}
		if o.DryRun {
			for _, row := range p.toStore {
				row.Outcome = Imported
			}
			return nil
		}
		if done, err := m.storePlanned(ctx, p.toStore); done || err != nil {
			return err
		}
	}
	return ErrContended
}

// prepareRows checks the call and each row, and gives each valid row for a new link its domain, token and code.
func (m *importCall) prepareRows(ctx context.Context) error {
	passwords := 0
	for i := range m.rows {
		if m.rows[i].Password != "" {
			passwords++
		}
	}
	if passwords > maxBatchPasswords {
		return tooManyPasswords(passwords)
	}
	if err := m.checkNewOwner(ctx, m.caller, m.OwnerID); err != nil {
		return err
	}
	var err error
	if m.workspace, err = m.Workspace(ctx, m.caller.Workspace); err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	for _, host := range m.RequiredDomains {
		if _, err := m.usableDomain(ctx, m.caller.Workspace, host); err != nil {
			return err
		}
	}
	// Refresh the domain registry once here. Resolve would refresh it for each unknown host.
	if _, err := m.Domains.AvailableTo(ctx, m.caller.Workspace); err != nil {
		return fmt.Errorf("read the domains: %w", err)
	}
	root, err := secrets.New(m.Control).Root(ctx)
	if err != nil {
		return err
	}
	m.ids = newIdentities(root.For("imports"), m.caller.Workspace)
	m.write = link.Write{Token: link.NewToken(), Actor: m.caller.Actor(), Region: m.Region}

	if m.UpdateExisting {
		if err := m.findExisting(ctx); err != nil {
			return err
		}
	}
	now := link.TruncateTime(m.Now())
	targets := map[string]targetDomain{}
	for i := range m.rows {
		row := &m.rows[i]
		if row.Err != nil || row.Existing != nil {
			continue
		}
		target, known := targets[row.Link.Domain]
		if !known {
			target = m.targetOf(row.Link.Domain)
			targets[row.Link.Domain] = target
		}
		row.Link.Domain, row.Moved = target.domain, target.moved
		row.Err = m.normalizeRow(row, now)
		row.valid = row.Err == nil
		if row.valid {
			if err := m.ids.identify(ctx, row); err != nil {
				return err
			}
		}
	}
	return m.matchLegacyLinks(ctx)
}

// remainingQuota reads the workspace again, and returns how many more links its quota allows.
func (m *importCall) remainingQuota(ctx context.Context) (int64, error) {
	q, err := m.awaitCount(ctx, m.caller.Workspace)
	if err != nil {
		return 0, err
	}
	m.workspace = q.Workspace
	if q.LinkQuota == 0 {
		return math.MaxInt64, nil
	}
	used := q.used.Count()
	if m.DryRun {
		used += min(m.EarlierLinks, m.workspace.LinkQuota-used)
	}
	return m.workspace.LinkQuota - used, nil
}
