// Package click defines a click and the record that carries many of them.
package click

import "github.com/kurz-links/kurz/services/internal/model/link"

const (
	// MaxAgent is how many bytes of a User-Agent a click keeps.
	MaxAgent = 512
	// MaxLabel is the most bytes in a label, which is a value that clicks are grouped by, such as a
	// referrer.
	MaxLabel = 253
)

// Click is one redirect served. It never holds the visitor's address.
type Click struct {
	// At is in Unix milliseconds.
	At   int64
	Link link.Ref
	// Workspace owns the link.
	Workspace string
	// Agent is the User-Agent header as sent, which need not be UTF-8.
	Agent string
	// Visitor is a keyed hash of the address and the agent, or 0 if the edge had no key yet.
	Visitor uint64
	// Referrer is a host in lower case, Country an ISO 3166-1 code, and Variant the label of the
	// destination that an A/B split chose. Each is UTF-8 of at most MaxLabel bytes, or empty.
	Referrer, Country, Variant string
	// Campaign is the one that the link had at the time: up to 128 characters of UTF-8, or empty.
	Campaign string
}
