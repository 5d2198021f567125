package click

import (
	"fmt"
	"slices"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/gen/storedv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Decode appends a record's clicks to dst. On an error, which wraps envelope.ErrDamaged
// or envelope.ErrNewer, it appends none.
func Decode(dst []Click, record []byte) ([]Click, error) {
	payload, err := envelope.Open(recordVersion, record)
	if err != nil {
		return dst, fmt.Errorf("click record: %w", err)
	}
	var r storedv1.Clicks
	if err := proto.Unmarshal(payload, &r); err != nil {
		return dst, fmt.Errorf("click record: %w: %w", envelope.ErrDamaged, err)
	}
	if !columnsAgree(&r) {
		return dst, fmt.Errorf("click record: %w: its columns do not agree", envelope.ErrDamaged)
	}
	// A batch holds many records, which mostly repeat the same agents.
	agents := make([]string, len(r.Agents))
	for i, agent := range r.Agents {
		agents[i] = unique.Make(string(agent)).Value()
	}
	labels := append([]string{""}, r.Labels...)
	out := slices.Grow(dst, len(r.TimeSteps))
	var at int64
	for i, step := range r.TimeSteps {
		l, a := int64(r.LinkIndexes[i]), int64(r.AgentIndexes[i])
		at += step
		if l >= int64(len(r.Codes)) || a >= int64(len(agents)) || at < 0 {
			return dst, fmt.Errorf("click record: %w: click %d is out of range", envelope.ErrDamaged, i)
		}
		out = append(out, Click{
			At:        at,
			Link:      link.Ref{Domain: r.Domains[l], Code: r.Codes[l]},
			Workspace: labels[item(r.WorkspaceLabels, int(l))],
			Agent:     agents[a],
			Visitor:   item(r.Visitors, i),
			Referrer:  labels[item(r.ReferrerLabels, i)],
			Country:   labels[item(r.CountryLabels, i)],
			Variant:   labels[item(r.VariantLabels, i)],
			Campaign:  labels[item(r.CampaignLabels, i)],
		})
	}
	return out, nil
}

func columnsAgree(r *storedv1.Clicks) bool {
	links, clicks := len(r.Codes), len(r.TimeSteps)
	labelled := func(column []uint32, length int) bool {
		return len(column) == 0 || len(column) == length && int64(slices.Max(column)) <= int64(len(r.Labels))
	}
	return len(r.Domains) == links && labelled(r.WorkspaceLabels, links) &&
		len(r.LinkIndexes) == clicks && len(r.AgentIndexes) == clicks && (len(r.Visitors) == 0 || len(r.Visitors) == clicks) &&
		labelled(r.ReferrerLabels, clicks) && labelled(r.CountryLabels, clicks) && labelled(r.VariantLabels, clicks) &&
		labelled(r.CampaignLabels, clicks)
}

// item returns column[i], or 0 if the column was left out because it was all zeros.
func item[N uint32 | uint64](column []N, i int) N {
	if len(column) == 0 {
		return 0
	}
	return column[i]
}
