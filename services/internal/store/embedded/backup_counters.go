package embedded

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// daysTotalBytes is the size at which the running total of a subject's days is merged.
const daysTotalBytes = 256 << 10

// counts emits the click counts in a snapshot of d.
func (emit emitter) counts(d *database, snapshot *countersSnapshot) error {
	if snapshot.journalErr != nil {
		if !errors.Is(snapshot.journalErr, envelope.ErrDamaged) {
			return snapshot.journalErr
		}
		if err := emit(lostRecords("the clicks that were counted in the last few minutes")); err != nil {
			return err
		}
	}
	return emit.salvage(d, snapshot, keyRange{
		prefix: totalPrefix, what: "click counts",
		visit:   func(key, total []byte) error { return emit.subject(snapshot, key, total) },
		damaged: func(key []byte) error { return emit(store.DamagedClicks(subjectOf(key))) },
	})
}

// subject emits the counts of one subject, given the key and the value of its total.
func (emit emitter) subject(from pebble.Reader, key, total []byte) error {
	subject := subjectOf(key)
	err := emit.history(from, subject, total)
	if errors.Is(err, envelope.ErrDamaged) {
		return emit(store.DamagedClicks(subject))
	}
	return err
}

func (emit emitter) history(from pebble.Reader, subject store.Subject, total clickstats.Parts) error {
	send := func(period store.Period, start clickstats.Minute, parts clickstats.Parts) error {
		if _, err := parts.Check(); err != nil {
			return err
		}
		return emit(store.Record{Clicks: &store.Clicks{Subject: subject, Period: period, Start: start, Parts: parts}})
	}
	allTime := clickstats.Span{To: math.MaxInt64}
	if err := send(store.PeriodAllTime, 0, total); err != nil {
		return err
	}
	var (
		days    clickstats.Parts
		daysEnd clickstats.Minute
	)
	err := scanPeriods(from, dayPrefix, subject, allTime, func(start clickstats.Minute, parts clickstats.Parts) (err error) {
		if err := send(store.PeriodDay, start, parts); err != nil {
			return err
		}
		daysEnd = start + clickstats.Day
		if days, err = parts.AppendWithoutTime(days); err == nil {
			days, err = days.MergeIfLarger(daysTotalBytes)
		}
		return err
	})
	if daysEnd > 0 {
		// The days that were sent need their total, even if damage cut the scan short.
		days, mergeErr := days.MergeIfLarger(0)
		if mergeErr != nil {
			return mergeErr
		}
		if err := send(store.PeriodAllDays, daysEnd, days); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return scanPeriods(from, hourPrefix, subject, allTime, func(start clickstats.Minute, parts clickstats.Parts) error {
		return send(store.PeriodHour, start, parts)
	})
}

// subjectOf is the inverse of appendSubjectKey.
func subjectOf(key []byte) store.Subject {
	var names [3]string
	rest := key[1:]
	for i := range names {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			break
		}
		names[i], rest = string(rest[n:n+int(size)]), rest[n+int(size):]
	}
	if names[0] != "" {
		return store.Subject{Workspace: names[0], Group: store.Group(names[2])}
	}
	return store.Subject{Link: link.Ref{Domain: names[1], Code: names[2]}}
}
