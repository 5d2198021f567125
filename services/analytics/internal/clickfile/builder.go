package clickfile

import (
	"cmp"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
)

// Origin has what a row needs besides the click.
type Origin struct {
	Describe func(userAgent string) useragent.Description
	// DefaultHost is written for links on the default domain.
	DefaultHost string
	Region      string
}

// Builder adds rows to a table.
type Builder struct {
	Table

	origin Origin
	// indexes finds a name in its column's Names.
	indexes [TextColumns]map[string]int32
	agents  map[string]agent
}

// agent is the values that follow from a user agent.
type agent struct {
	bot                     bool
	browser, system, device int32
}

// NewBuilder returns a builder with an empty table. Only Add uses origin.
func NewBuilder(origin Origin) *Builder {
	b := &Builder{origin: origin, agents: map[string]agent{}}
	for c := range TextColumns {
		b.Text[c].Names, b.indexes[c] = []string{""}, map[string]int32{}
	}
	return b
}

// Add adds a click.
func (b *Builder) Add(c *click.Click) {
	a, known := b.agents[c.Agent]
	if !known {
		d := b.origin.Describe(c.Agent)
		a = agent{d.Bot, b.index(Browser, d.Browser), b.index(System, d.System), b.index(Device, d.Device)}
		b.agents[c.Agent] = a
	}
	if len(b.Time) == cap(b.Time) {
		b.double()
	}
	b.Time, b.Bot, b.Visitor = append(b.Time, c.At), append(b.Bot, a.bot), append(b.Visitor, c.Visitor)
	b.addIndex(Browser, a.browser)
	b.addIndex(System, a.system)
	b.addIndex(Device, a.device)
	b.addText(Workspace, c.Workspace)
	b.addText(Domain, cmp.Or(c.Link.Domain, b.origin.DefaultHost))
	b.addText(Code, c.Link.Code)
	b.addText(Referrer, c.Referrer)
	b.addText(Country, c.Country)
	b.addText(Region, b.origin.Region)
	b.addText(Variant, c.Variant)
	b.addText(Campaign, c.Campaign)
}

// double makes room for as many rows again. In append's smaller steps, a file's columns would be copied five times.
func (b *Builder) double() {
	n := len(b.Time)
	b.Time, b.Bot, b.Visitor = slices.Grow(b.Time, n), slices.Grow(b.Bot, n), slices.Grow(b.Visitor, n)
	for c := range TextColumns {
		b.Text[c].Rows = slices.Grow(b.Text[c].Rows, n)
	}
}

// AddTable adds all the rows of t.
func (b *Builder) AddTable(t *Table) {
	b.Time, b.Bot, b.Visitor = append(b.Time, t.Time...), append(b.Bot, t.Bot...), append(b.Visitor, t.Visitor...)
	var own []int32
	for c := range TextColumns {
		own = own[:0]
		for _, name := range t.Text[c].Names {
			own = append(own, b.index(c, name))
		}
		for _, name := range t.Text[c].Rows {
			b.addIndex(c, own[name])
		}
	}
}

func (b *Builder) addText(c Column, name string) {
	// Most columns seldom change from one click to the next, and a comparison is cheaper than a hash.
	if t := &b.Text[c]; len(t.Rows) > 0 && t.Names[t.Rows[len(t.Rows)-1]] == name {
		b.addIndex(c, t.Rows[len(t.Rows)-1])
	} else {
		b.addIndex(c, b.index(c, name))
	}
}

func (b *Builder) addIndex(c Column, index int32) { b.Text[c].Rows = append(b.Text[c].Rows, index) }

func (b *Builder) index(c Column, name string) int32 {
	if name == "" {
		return 0
	}
	index, ok := b.indexes[c][name]
	if !ok {
		index = int32(len(b.Text[c].Names))
		b.Text[c].Names, b.indexes[c][name] = append(b.Text[c].Names, name), index
	}
	return index
}
