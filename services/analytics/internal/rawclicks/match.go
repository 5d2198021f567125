package rawclicks

import (
	"errors"
	"slices"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
)

// decoder fills a table's columns when they are first needed.
type decoder interface {
	DecodeTime() error
	DecodeText(clickfile.Column) error
	DecodeAll() error
}

// alreadyDecoded is the decoder of a table that has all its columns.
type alreadyDecoded struct{}

func (alreadyDecoded) DecodeTime() error                 { return nil }
func (alreadyDecoded) DecodeText(clickfile.Column) error { return nil }
func (alreadyDecoded) DecodeAll() error                  { return nil }

// visitMatches narrows m.rows to those that the query chooses, and visits them. It stops decoding once none is left.
func (s *scan) visitMatches(m *matches, d decoder, visit visitor) error {
	for _, narrow := range []func(*matches, decoder) error{s.keepWorkspace, s.keepLinks, s.keepFiltered, s.keepWindow} {
		if err := narrow(m, d); err != nil || len(m.rows) == 0 {
			return err
		}
	}
	if err := d.DecodeAll(); err != nil {
		return err
	}
	m.rows = s.view.WithoutErased(m.Table, m.rows, m.domains)
	return visit(m)
}

func (s *scan) keepWorkspace(m *matches, d decoder) error {
	return m.keepNames(d, clickfile.Workspace, func(name string) bool { return name == s.Links.Workspace })
}

func (s *scan) keepLinks(m *matches, d decoder) error {
	switch s.Links.Kind {
	case clickquery.Workspace:
		return nil
	case clickquery.Campaign:
		return m.keepNames(d, clickfile.Campaign, func(name string) bool { return name == s.Links.Name })
	case clickquery.Domain:
		return m.keepNames(d, clickfile.Domain, func(host string) bool { return m.domains.Of(host) == s.Links.Name })
	default:
		if err := errors.Join(d.DecodeText(clickfile.Domain), d.DecodeText(clickfile.Code)); err != nil {
			return err
		}
		hosts, codes := m.Text[clickfile.Domain].Rows, m.Text[clickfile.Code].Rows
		// A link's rows are mostly adjacent.
		last, chosen := [2]int32{-1}, false
		m.rows = slices.DeleteFunc(m.rows, func(row int32) bool {
			if this := [2]int32{hosts[row], codes[row]}; this != last {
				last, chosen = this, s.chooses(m.link(row), "")
			}
			return !chosen
		})
		return nil
	}
}

func (s *scan) keepFiltered(m *matches, d decoder) error {
	for _, condition := range s.Filter {
		if err := m.keepNames(d, columnOf[condition.Dimension], condition.Matches); err != nil || len(m.rows) == 0 {
			return err
		}
	}
	return nil
}

func (s *scan) keepWindow(m *matches, d decoder) error {
	if err := d.DecodeTime(); err != nil {
		return err
	}
	from := s.earliest.Load()
	m.rows = slices.DeleteFunc(m.rows, func(row int32) bool { return m.Time[row] < from || s.To <= m.Time[row] })
	return nil
}

// keepNames keeps the rows whose value in a column is wanted. It tests each distinct value once.
func (m *matches) keepNames(d decoder, c clickfile.Column, wanted func(string) bool) error {
	if err := d.DecodeText(c); err != nil {
		return err
	}
	text := &m.Text[c]
	// Adding 0 or 1 is several times faster than a branch that can't be predicted.
	step := make([]uint8, len(text.Names))
	for i, name := range text.Names {
		if wanted(name) {
			step[i] = 1
		}
	}
	kept := 0
	for _, row := range m.rows {
		m.rows[kept] = row
		kept += int(step[text.Rows[row]])
	}
	m.rows = m.rows[:kept]
	return nil
}
