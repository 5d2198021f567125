package links

import (
	"context"
	"maps"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

var (
	// errCodeTaken deliberately reveals nothing else about another workspace's link.
	errCodeTaken          = &FieldError{"code", "is taken on this domain"}
	errCodeElsewhere      = &FieldError{"code", "already leads to another destination, and no link is overwritten without --update"}
	errMovedCodeElsewhere = &FieldError{"code", "already leads to another destination on the default domain; register this row's own domain, then import again"}
	errCodeDeleted        = &FieldError{"code", "belongs to a deleted link, which is in the bin; restore that link, or choose another code"}
	errCodePurged         = &FieldError{"code", "belongs to a deleted link that was erased for good, and is never given out again"}
	errCodeShadows        = &FieldError{"code", "differs from a code in use only by the punctuation at its end, and would take visitors from that link"}
)

const warnExact = "matches only as spelt, because another link has this code in another case"

// plan holds the decisions about the rows that are not stored yet.
type plan struct {
	// held has the stored links in the rows' slots, and the links that the plan adds.
	held map[link.Slot]*link.Link
	// toStore are the rows whose links are to be inserted.
	toStore []*ImportRow
	// needsReread means that a row got a new code whose slot has not been read, so the plan must be made
	// again.
	needsReread bool
}

func (m *importCall) plan(ctx context.Context) (*plan, error) {
	var (
		pending = make([]*ImportRow, 0, len(m.rows))
		refs    = make([]link.Ref, 0, len(m.rows))
	)
	for i := range m.rows {
		if row := &m.rows[i]; row.valid && row.Outcome != Imported {
			pending = append(pending, row)
			refs = append(refs, row.Link.Ref)
			refs = append(refs, shadowed(row.Link.Ref)...)
		}
	}
	// A row that was moved to the default domain must not take a code from a row that belongs there.
	slices.SortStableFunc(pending, func(a, b *ImportRow) int {
		switch {
		case a.Moved == b.Moved:
			return 0
		case a.Moved:
			return 1
		default:
			return -1
		}
	})
	// Read the quota before the slots. Otherwise a link that is stored in between would be counted but not
	// found, and its own row could be refused for the quota.
	room, err := m.remainingQuota(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{}
	if p.held, err = m.readSlots(ctx, refs); err != nil {
		return nil, err
	}
	for _, row := range pending {
		row.Outcome, row.Err = Refused, nil
		switch l, holder := &row.Link, p.find(row.Link.Ref); {
		case holder != nil:
			m.resolveConflict(p, row, holder)
		case m.shadowsAnother(p, l.Ref):
			row.Err = errCodeShadows
		case int64(len(p.toStore)) >= room:
			row.Err = &QuotaError{Quota: m.workspace.LinkQuota}
		default:
			p.add(row)
		}
	}
	return p, nil
}

// readSlots returns the links in the slots that a look-up of each ref would read. In a dry run it adds the
// links that the receipts describe.
func (m *importCall) readSlots(ctx context.Context, refs []link.Ref) (map[link.Slot]*link.Link, error) {
	heads := make([]link.Slot, len(refs))
	for i, ref := range refs {
		heads[i] = ref.HeadSlot()
	}
	held, err := m.Links.GetMany(ctx, heads)
	if err != nil {
		return nil, err
	}
	var siblings []link.Slot
	for i, ref := range refs {
		if head := held[heads[i]]; head != nil && !head.Kind.Matches(head.Code, ref.Code) {
			siblings = append(siblings, ref.SiblingSlot())
		}
	}
	if len(siblings) > 0 {
		more, err := m.Links.GetMany(ctx, siblings)
		if err != nil {
			return nil, err
		}
		maps.Copy(held, more)
	}
	if !m.DryRun {
		return held, nil
	}
	for _, receipt := range m.Receipts {
		l, err := readReceipt(receipt)
		if err != nil {
			return nil, err
		}
		l.Workspace = m.caller.Workspace
		l.Import.Version = 1 // This marks the link as imported.
		if held[l.Slot()] == nil {
			held[l.Slot()] = l
		}
	}
	return held, nil
}

// find works like store.Find, but on the plan's links.
func (p *plan) find(ref link.Ref) *link.Link {
	head := p.held[ref.HeadSlot()]
	if head == nil || head.Kind.Matches(head.Code, ref.Code) {
		return head
	}
	return p.held[ref.SiblingSlot()]
}

// add plans to store a row whose code is free. The link becomes a sibling if another spelling has the head
// slot.
func (p *plan) add(row *ImportRow) {
	l := &row.Link
	switch {
	case p.held[l.HeadSlot()] != nil:
		l.Kind = link.Sibling
		if row.alias && !slices.Contains(row.Warnings, warnExact) {
			row.warn(warnExact)
		}
	case row.alias:
		l.Kind = link.Alias
	default:
		l.Kind = link.Exact
	}
	p.held[l.Slot()] = l
	p.toStore = append(p.toStore, row)
}

// isLinkOf reports whether holder, the link that has row's code, is the link that row describes. Comparing the
// tokens recognises a link that was edited after its import.
func (m *importCall) isLinkOf(holder *link.Link, row *ImportRow) bool {
	return holder.Workspace == m.caller.Workspace && (holder.CreateToken == row.Link.CreateToken || holder.URL == row.Link.URL)
}

// resolveConflict decides the outcome of a row whose code already leads to holder.
func (m *importCall) resolveConflict(p *plan, row *ImportRow, holder *link.Link) {
	own := holder.Workspace == m.caller.Workspace
	same := m.isLinkOf(holder, row)
	switch {
	case !same && row.generated > 0:
		m.ids.nextCode(row)
		p.needsReread = true
	case !own:
		row.Err = errCodeTaken
	case holder.Purged():
		row.Err = errCodePurged
	case holder.Deleted():
		row.Err = errCodeDeleted
	case same:
		row.Outcome = Present
	case row.Moved:
		row.Err = errMovedCodeElsewhere
	default:
		row.Err = errCodeElsewhere
	}
}

// shadowsAnother reports whether a link with a shorter code answers ref's path at present. Links that the same
// workspace imported are ignored, because "a" and "a." were separate links at their source.
func (m *importCall) shadowsAnother(p *plan, ref link.Ref) bool {
	return slices.ContainsFunc(shadowed(ref), func(shorter link.Ref) bool {
		l := p.find(shorter)
		return l != nil && (l.Workspace != m.caller.Workspace || l.Import.Version == 0)
	})
}

// shadowed returns the codes that the edge tries for ref's path if ref does not exist: the code without its
// trailing punctuation, and without the "+" that asks for a preview.
func shadowed(ref link.Ref) (refs []link.Ref) {
	for _, code := range link.VisitedCodes(ref.Code)[1:] {
		if code != "" {
			refs = append(refs, link.Ref{Domain: ref.Domain, Code: code})
		}
	}
	return refs
}
