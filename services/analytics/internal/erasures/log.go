// Package erasures records which links' clicks were erased in a region, so that every instance drops their
// late clicks and the archive can remove their rows.
package erasures

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// linksPerRecord keeps a record within one document, even with the longest domains and codes.
	linksPerRecord = 100
	recordsPerPage = 1000
)

// Erasure is a request to erase the clicks of some links of a workspace, or of all of them.
type Erasure struct {
	Workspace      string
	Links          []link.Ref
	WholeWorkspace bool
}

// Entry is an erasure in the log.
type Entry struct {
	Erasure

	// Number counts the entries from 1.
	Number uint64
	At     time.Time
}

// record is how an entry is stored. Its id is its number.
type record struct {
	At        time.Time `json:"at"`
	Workspace string    `json:"workspace"`
	// Links has the links' clickstats.LinkName. It is empty for a whole workspace.
	Links          []string `json:"links,omitempty"`
	WholeWorkspace bool     `json:"whole_workspace,omitempty"`
}

func recordID(number uint64) string { return fmt.Sprintf("%020d", number) }

// Options configure a Log.
type Options struct {
	State store.Documents
	// Seen, if set, is called with each erasure that this instance reads. It must not block.
	Seen func(Erasure)
	Log  *slog.Logger
}

// Log is a region's erasures in order, and this instance's memory of at least the last MaxLinks links in
// them. It is safe for concurrent use.
type Log struct {
	opts          Options
	records       store.Collection[record]
	damageWarning rate.Sometimes

	mu sync.RWMutex
	// last is the number of the last entry that was read.
	last uint64
	// newer takes the place of older when it is full, which bounds the memory.
	newer, older *Set
	// forgotten is the number of the last entry that is in neither set, and lastInOlder that of older's last.
	forgotten, lastInOlder uint64
}

// NewLog returns the log that is kept in opts.State. It does no I/O.
func NewLog(opts Options) *Log {
	return &Log{
		opts: opts, records: store.NewCollection[record](opts.State, "analytics.erasures"),
		damageWarning: rate.Sometimes{Interval: time.Minute}, newer: NewSet(), older: NewSet(),
	}
}

// After yields the stored entries that follow a number, in order. It stops after an error.
func (l *Log) After(ctx context.Context, number uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for stored, err := range l.records.After(ctx, recordID(number), recordsPerPage) {
			r := stored.Value
			e := Entry{Erasure: Erasure{Workspace: r.Workspace, WholeWorkspace: r.WholeWorkspace}, At: r.At}
			for _, name := range r.Links {
				e.Links = append(e.Links, clickstats.ParseLinkName(name))
			}
			if err == nil {
				e.Number, err = strconv.ParseUint(stored.ID, 10, 64)
			}
			if err != nil {
				yield(Entry{}, fmt.Errorf("read the erasures of clicks: %w", err))
				return
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}

// Sync reads the entries that are new to this instance, and returns the number of the last. It costs one
// read if there are none. It only logs damage, which must not stop all counting.
func (l *Log) Sync(ctx context.Context) (last uint64, err error) {
	err = l.read(ctx)
	if errors.Is(err, envelope.ErrDamaged) {
		l.damageWarning.Do(func() { l.opts.Log.Error("late clicks of purged links may be counted and archived", "error", err) })
		err = nil
	}
	return l.Last(), err
}

func (l *Log) read(ctx context.Context) error {
	for e, err := range l.After(ctx, l.Last()) {
		if err != nil {
			return err
		}
		if l.remember(e) && l.opts.Seen != nil {
			l.opts.Seen(e.Erasure)
		}
	}
	return nil
}

// remember reports whether e is new. It is not if a concurrent read came first.
func (l *Log) remember(e Entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Number <= l.last {
		return false
	}
	if l.newer.Full() {
		l.older, l.newer = l.newer, NewSet()
		l.forgotten, l.lastInOlder = l.lastInOlder, l.last
	}
	l.newer.Add(e.Erasure)
	l.last = e.Number
	return true
}

// Last returns the number of the last entry that this instance has read.
func (l *Log) Last() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.last
}

// Forgotten returns the number of the last entry that Has no longer knows of, or 0 if it knows all.
func (l *Log) Forgotten() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.forgotten
}

// Add durably records what is new in e. Has reports all of e afterwards.
func (l *Log) Add(ctx context.Context, e Erasure) error {
	for {
		if err := l.read(ctx); err != nil {
			return err
		}
		last := l.Last()
		r, isNew := l.nextRecord(e)
		if !isNew {
			return nil
		}
		// The numbers have no gaps, so a reader can't pass an entry that is still to be written.
		_, err := l.records.Save(ctx, store.Entry[record]{ID: recordID(last + 1), Value: r})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("record an erasure of clicks: %w", err)
		}
	}
}

// nextRecord returns a record for the first things in e that are not recorded yet, if there are any.
func (l *Log) nextRecord(e Erasure) (r record, isNew bool) {
	r = record{At: time.Now(), Workspace: e.Workspace, WholeWorkspace: e.WholeWorkspace}
	if e.WholeWorkspace {
		return r, !l.HasWorkspace(e.Workspace)
	}
	for _, ref := range e.Links {
		if len(r.Links) < linksPerRecord && !l.Has(e.Workspace, ref) {
			r.Links = append(r.Links, clickstats.LinkName(ref))
		}
	}
	return r, len(r.Links) > 0
}

// Has reports whether this instance knows that a link of a workspace is erased.
func (l *Log) Has(workspace string, ref link.Ref) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.has(workspace, ref)
}

// HasWorkspace reports whether this instance knows that a whole workspace is erased.
func (l *Log) HasWorkspace(workspace string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.newer.workspaces[workspace] || l.older.workspaces[workspace]
}

func (l *Log) has(workspace string, ref link.Ref) bool {
	return l.newer.Has(workspace, ref) || l.older.Has(workspace, ref)
}

// HasAny reports whether any of the clicks is on an erased link.
func (l *Log) HasAny(clicks []click.Click) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.last == 0 {
		return false
	}
	for i := range clicks {
		if l.has(clicks[i].Workspace, clicks[i].Link) {
			return true
		}
	}
	return false
}

// Drop returns clicks without those of erased links. It copies them only if there are any.
func (l *Log) Drop(clicks []click.Click) []click.Click {
	if !l.HasAny(clicks) {
		return clicks
	}
	return slices.DeleteFunc(slices.Clone(clicks), func(c click.Click) bool { return l.Has(c.Workspace, c.Link) })
}
