package backup

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/kurz-links/kurz/services/internal/gen/storedv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func toEntry(r store.Record) (*storedv1.BackupEntry, error) {
	e := &storedv1.BackupEntry{}
	d, c := r.Document, r.Clicks
	switch {
	case r.Link != nil:
		record, err := link.Encode(r.Link)
		if err != nil {
			return nil, err
		}
		e.Entry = &storedv1.BackupEntry_Link{Link: record}
	case d != nil:
		e.Entry = &storedv1.BackupEntry_Document{Document: &storedv1.BackupDocument{
			Collection: d.Collection, Id: d.ID, Token: d.Token[:], Body: d.Body,
		}}
	case c != nil:
		e.Entry = &storedv1.BackupEntry_Clicks{Clicks: &storedv1.BackupClicks{
			Workspace: c.Subject.Workspace, Group: string(c.Subject.Group), Domain: c.Subject.Link.Domain, Code: c.Subject.Link.Code,
			Period: uint32(c.Period), Start: int64(c.Start), Parts: c.Parts,
		}}
	default:
		damage := r.Damage
		e.Entry = &storedv1.BackupEntry_Damage{Damage: &storedv1.BackupDamage{
			Description: strings.ToValidUTF8(damage.Description, "\uFFFD"), Collection: damage.Collection, Id: damage.ID,
			Domain: damage.Slot.Domain, Folded: damage.Slot.Folded, Spelling: damage.Slot.Spelling,
		}}
	}
	return e, nil
}

// fromEntry decodes an entry. It refuses anything that no store could have dumped, so that Verify finds it
// before a restore has begun to write.
func fromEntry(e *storedv1.BackupEntry) (r store.Record, err error) {
	switch e := e.GetEntry().(type) {
	case *storedv1.BackupEntry_Link:
		l, err := link.Decode(e.Link)
		if err == nil && (l.Code == "" || l.Kind < link.Exact || l.Kind > link.Sibling || l.Version < 1 || hasZeroByte(l.Domain, l.Code)) {
			err = fmt.Errorf("the link %.64q has an invalid code, kind or version", l.Code)
		}
		return store.Record{Link: &l}, err
	case *storedv1.BackupEntry_Document:
		d := &store.Document{Collection: e.Document.GetCollection(), ID: e.Document.GetId(), Body: e.Document.GetBody()}
		copy(d.Token[:], e.Document.GetToken())
		if !isDocumentName(d.Collection, d.ID) || d.Token == (link.Token{}) || len(d.Body) > store.MaxDocumentBody {
			err = fmt.Errorf("the document %.64q has an invalid name, token or size", d.ID)
		}
		return store.Record{Document: d}, err
	case *storedv1.BackupEntry_Clicks:
		r.Clicks, err = fromClicks(e.Clicks)
		return r, err
	case *storedv1.BackupEntry_Damage:
		d := e.Damage
		if hasZeroByte(d.GetDomain(), d.GetFolded(), d.GetSpelling()) || d.GetCollection() != "" && !isDocumentName(d.GetCollection(), d.GetId()) {
			err = errors.New("the entry for a damaged record has an invalid name")
		}
		return store.Record{Damage: &store.Damage{
			Description: d.GetDescription(), Collection: d.GetCollection(), ID: d.GetId(),
			Slot: link.Slot{Domain: d.GetDomain(), Folded: d.GetFolded(), Spelling: d.GetSpelling()},
		}}, err
	default:
		return r, errors.New("an entry is of an unknown kind")
	}
}

var periodLengths = map[uint32]clickstats.Minute{
	uint32(store.PeriodHour): clickstats.Hour, uint32(store.PeriodDay): clickstats.Day,
	uint32(store.PeriodAllDays): clickstats.Day, uint32(store.PeriodAllTime): math.MaxInt64,
}

func fromClicks(e *storedv1.BackupClicks) (*store.Clicks, error) {
	c := &store.Clicks{
		Subject: store.Subject{
			Workspace: e.GetWorkspace(), Group: store.Group(e.GetGroup()), Link: link.Ref{Domain: e.GetDomain(), Code: e.GetCode()},
		},
		Period: store.Period(e.GetPeriod()), Start: clickstats.Minute(e.GetStart()), Parts: e.GetParts(),
	}
	length := periodLengths[e.GetPeriod()]
	if length == 0 || c.Start < 0 || c.Start > math.MaxUint32+clickstats.Day || c.Start%length != 0 || len(c.Parts) == 0 {
		return nil, errors.New("some click counts have an invalid period")
	}
	if s := c.Subject; s.Group != "" && (s.Workspace == "" || !s.Group.Valid()) {
		return nil, errors.New("some click counts have an invalid group")
	}
	_, err := c.Parts.Check()
	return c, err
}

func isDocumentName(collection, id string) bool {
	return collection != "" && id != "" && max(len(collection), len(id)) <= store.MaxDocumentName && !hasZeroByte(collection, id)
}

func hasZeroByte(names ...string) bool { return strings.Contains(strings.Join(names, ""), "\x00") }
