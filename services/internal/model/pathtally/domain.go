package pathtally

// Domain is a short domain under one owner. A domain that changes hands starts with an empty tally.
type Domain struct {
	// Workspace and Name are as in domains.Domain, so both are empty for the default domain.
	Workspace, Name string
}

// ByDomain gives each domain a tally of its own, so that a flood on one displaces nothing on another.
type ByDomain map[Domain]*Tally

// Of returns d's tally, which it adds if there is none.
func (b ByDomain) Of(d Domain) *Tally {
	if b[d] == nil {
		b[d] = new(Tally)
	}
	return b[d]
}
