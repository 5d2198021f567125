package store

import (
	"context"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Dumper reads a store's contents in a form that every back end shares.
type Dumper interface {
	// Dump calls emit for every link, control document and click count of this region, one call at a time.
	// Its memory use does not grow with the number of records. A record is valid only during the call that
	// receives it.
	//
	// The dump includes every write that was acknowledged before it began, and counts no click twice. Its
	// control documents are at least as recent as its links. Damaged data is reported as a Damage record, but
	// data written by a later release fails the dump with envelope.ErrNewer.
	//
	// Dump returns the other regions that the store knows of. Their click counts are not in the dump.
	Dump(ctx context.Context, emit func(Record) error) (otherRegions []string, err error)
}

// Backups dumps a store's contents and loads them back.
type Backups interface {
	Dumper

	// Load stores records from a Dump. It overwrites whatever has the same keys, so it is safe to repeat.
	// Nothing else may use the store meanwhile. A link or document that was dumped as damaged still reads as
	// damaged afterwards.
	Load(ctx context.Context, records []Record) error

	// NonEmpty reports which stores hold data. Documents in the ignored collections do not count.
	NonEmpty(ctx context.Context, ignored ...string) (NonEmptyStores, error)
}

// NonEmptyStores says which stores are not empty.
type NonEmptyStores struct{ Links, Control, State, Counters bool }

// Record is one item of a dump. Exactly one of its fields is set.
type Record struct {
	Link     *link.Link
	Document *Document
	Clicks   *Clicks
	Damage   *Damage
}

// Period is the kind of time span that a Clicks record covers. The numbers are a stored format.
type Period uint8

// Each click of a subject is in exactly one PeriodHour or PeriodDay record.
const (
	// PeriodHour is one hour, with counts by minute.
	PeriodHour Period = iota + 1
	// PeriodDay is the compacted hours of one UTC day, with counts by quarter-hour.
	PeriodDay
	// PeriodAllDays is the total of the days. Its Start is where the last of them ends.
	PeriodAllDays
	// PeriodAllTime is the total of the days and the hours. Its Start is 0.
	PeriodAllTime
)

// Clicks is a subject's counts, visitors and breakdowns in one period. A dump has each period once.
type Clicks struct {
	Subject Subject
	Period  Period
	Start   clickstats.Minute
	Parts   clickstats.Parts
}

// Damage describes data that could not be read.
type Damage struct {
	// Description names the data in words that can be shown to a person.
	Description string
	// Slot is set if the data is a link. Collection and ID are set if it is a control document.
	Slot           link.Slot
	Collection, ID string
}

// DamagedLink returns the record for a link that can't be read.
func DamagedLink(slot link.Slot) Record {
	name := slot.Folded
	if slot.Spelling != "" {
		name = slot.Spelling
	}
	return Record{Damage: &Damage{Description: "the link " + slot.Domain + "/" + name, Slot: slot}}
}

// DamagedDocument returns the record for a control document that can't be read.
func DamagedDocument(collection, id string) Record {
	return Record{Damage: &Damage{Description: "the document " + id + " of " + collection, Collection: collection, ID: id}}
}

// DamagedClicks returns the record for a subject whose counts can't all be read.
func DamagedClicks(s Subject) Record {
	if s.Group != "" {
		return Record{Damage: &Damage{Description: "click counts of " + string(s.Group) + " in the workspace " + s.Workspace}}
	}
	if s.Workspace != "" {
		return Record{Damage: &Damage{Description: "click counts of the workspace " + s.Workspace}}
	}
	return Record{Damage: &Damage{Description: "click counts of the link " + clickstats.LinkName(s.Link)}}
}
