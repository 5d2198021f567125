package clickstats

// VisitorHash mixes all bits of a visitor's hash into 32, which are 0 only if there is no visitor.
// It must never change, because stored sketches depend on it.
func VisitorHash(visitor uint64) uint32 {
	if visitor == 0 {
		return 0
	}
	const odd = 0x9e3779b97f4a7c15
	visitor = (visitor ^ visitor>>32) * odd
	visitor = (visitor ^ visitor>>29) * odd
	return max(uint32(visitor>>32), 1)
}
