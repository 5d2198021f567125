// Package link defines a short link, where it is kept, and its stored form.
package link

import (
	"crypto/rand"
	"time"
)

const (
	// DefaultDomain is stored in place of the host of --base-url, so that links survive a change of
	// that flag.
	DefaultDomain = ""
	// DefaultWorkspace is the workspace that the admin key works in.
	DefaultWorkspace = "default"
	// RestoreWindow is how long after its deletion a link can be restored.
	RestoreWindow = 30 * 24 * time.Hour
)

// Kind says how a link's code matches a path. It never changes.
type Kind uint8

const (
	// Exact is in the head slot of its folded code (see Slot), and matches only as spelt.
	Exact Kind = iota + 1
	// Alias is in the head slot of its folded code, and matches in upper or lower case.
	Alias
	// Sibling matches only as spelt. Its head slot holds an Exact link whose code differs only in
	// case.
	Sibling
)

// Token identifies one write, so that its author can recognise it after a lost reply.
type Token [16]byte

// NewToken returns a random token.
func NewToken() Token {
	var t Token
	_, _ = rand.Read(t[:]) // crypto/rand.Read never returns an error.
	return t
}

// Write says which request wrote a version of a link.
type Write struct {
	Token  Token
	Actor  string
	Region string
}

// Ref names a link by its domain and its code as spelt at creation.
type Ref struct {
	Domain string
	Code   string
}

// Link is one version of a short link. Its times are UTC, in whole microseconds.
type Link struct {
	Ref
	Settings

	Kind      Kind
	Workspace string
	// Version is 1 at creation, or Import.Version, and grows by one with each write.
	Version   int64
	CreatedAt time.Time
	UpdatedAt time.Time
	// DeletedAt marks a tombstone, which keeps the code from being given out again.
	DeletedAt time.Time
	// PurgedAt marks a tombstone whose settings have been erased. It can't be restored.
	PurgedAt time.Time
	// BlockedAt marks a takedown, which only the admin lifts.
	BlockedAt time.Time
	// BlockReason is the reason given for the last takedown, or for lifting it.
	BlockReason string
	// CreatedBy is the id of a key or a person. CreatorUserID is the person behind it, if there is one.
	CreatedBy, CreatorUserID string
	// OwnerID is the id of a person, or empty. It is not one of the Settings, because imports and
	// idempotency claims hash those.
	OwnerID string
	// CreateToken is the token of the request that created the link. It never changes.
	CreateToken Token
	LastWrite   Write
	Import      Import
}

// Import is what an imported link brought from another server. It is zero for a link that was created
// here, and never changes.
type Import struct {
	At time.Time
	// Version is the one that the import wrote.
	Version int64
	// Clicks are part of the all-time count, and of no time bucket.
	Clicks int64
	// ClicksUsed is how many of MaxClicks were used up before the import.
	ClicksUsed int64
}

// JustImported reports whether an import wrote this version of l.
func (l *Link) JustImported() bool { return l.Import.Version != 0 && l.Import.Version == l.Version }

// Edited reports whether this version of l replaced another.
func (l *Link) Edited() bool { return l.Version > max(1, l.Import.Version) }

// Deleted reports whether l is a tombstone.
func (l *Link) Deleted() bool { return !l.DeletedAt.IsZero() }

// Purged reports whether l is a tombstone that has only its code left.
func (l *Link) Purged() bool { return !l.PurgedAt.IsZero() }

// Blocked reports whether l has been taken down.
func (l *Link) Blocked() bool { return !l.BlockedAt.IsZero() }

// Reusable reports whether l may be returned instead of creating a new link to its destination. It
// does not check the start and expiry times.
func (l *Link) Reusable() bool { return l.Plain() && !l.Disabled && !l.Deleted() && !l.Blocked() }

// TruncateTime rounds t down to what a link stores.
func TruncateTime(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
