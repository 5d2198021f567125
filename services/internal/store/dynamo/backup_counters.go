package dynamo

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// subjectsPerBatch is how many subjects have their summaries read together.
	subjectsPerBatch = 16
	// maxUnmergedDumpBytes is the size above which a dump merges a period's parts into one.
	maxUnmergedDumpBytes = 4 << 10
)

// dump emits the counts of every subject in this region, and returns the other regions that have items in the
// table. It uses the scan only to find the subjects and then reads each one separately, because a scan could
// see the clicks of a concurrent move twice or not at all.
func (s counters) dump(ctx context.Context, emit emitter) ([]string, error) {
	var (
		mu sync.Mutex
		// shared has the workspaces and groups, whose partitions may be in several segments.
		shared = map[store.Subject]bool{}
		others = map[string]bool{}
	)
	err := s.table.eachSegment(ctx, aws.String(attrPK), func(ctx context.Context, items iter.Seq2[item, error]) error {
		var links []store.Subject
		last := ""
		for it, err := range items {
			if err != nil {
				return err
			}
			stored := (&itemReader{item: it}).text(attrPK)
			if stored == last {
				continue
			}
			last = stored
			pk, own := strings.CutPrefix(stored, s.table.scope)
			kind, name, _ := strings.Cut(pk, "#")
			switch {
			case !own:
				region, _, _ := strings.Cut(stored, "|")
				mu.Lock()
				others[region] = true
				mu.Unlock()
			case kind == "workspace", kind == "group":
				mu.Lock()
				shared[sharedSubject(kind, name)] = true
				mu.Unlock()
			case kind == "link":
				links = append(links, store.Subject{Link: parseRef(name)})
				if len(links) == subjectsPerBatch {
					if err := s.dumpSubjects(ctx, links, emit); err != nil {
						return err
					}
					links = links[:0]
				}
			}
		}
		return s.dumpSubjects(ctx, links, emit)
	})
	if err != nil {
		return nil, err
	}
	for subject := range shared {
		if err := s.dumpSubjects(ctx, []store.Subject{subject}, emit); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Keys(others)), nil
}

// sharedSubject undoes sharedPK, given the key's text before and after its first "#".
func sharedSubject(kind, name string) store.Subject {
	name = name[:max(strings.LastIndexByte(name, '#'), 0)]
	if kind == "workspace" {
		return store.Subject{Workspace: name}
	}
	joined := parseRef(name)
	return store.Subject{Workspace: joined.Domain, Group: store.Group(joined.Code)}
}

// dumpSubjects emits the counts of a batch of subjects. If the batch has a damaged item, it reads the
// subjects one by one to find out whose it is.
func (s counters) dumpSubjects(ctx context.Context, subjects []store.Subject, emit emitter) error {
	var recent map[string]partition
	err := retryThrottled(ctx, func() (err error) {
		recent, err = s.recent(ctx, subjects)
		return err
	})
	for _, subject := range subjects {
		subjectErr := err
		switch {
		case err == nil:
			subjectErr = s.dumpSubject(ctx, subject, recent, emit)
		case errors.Is(err, envelope.ErrDamaged) && len(subjects) > 1:
			subjectErr = s.dumpSubjects(ctx, []store.Subject{subject}, emit)
		}
		if errors.Is(subjectErr, envelope.ErrDamaged) {
			subjectErr = emit(store.DamagedClicks(subject))
		}
		if subjectErr != nil {
			return subjectErr
		}
	}
	return nil
}

// recent reads everything that compaction can still change: each partition's summary, its hours, and the days
// from its first hour to its last.
func (s counters) recent(ctx context.Context, subjects []store.Subject) (map[string]partition, error) {
	var (
		pks   []string
		mu    sync.Mutex
		found = map[string]partition{}
	)
	for _, subject := range subjects {
		pks = append(pks, partitionsOf(subject)...)
	}
	_, err := s.atOneRevision(ctx, pks, func(ctx context.Context, pk string, p *partition, _ clickstats.Minute) (err error) {
		// Read the hours before the days. If the day turns out not to include the move yet, then the hours
		// still had the moved clicks when they were read.
		if p.hours, err = s.hours(ctx, pk, 0, endOfTime); err == nil {
			span := p.hourDays()
			p.days, err = s.days(ctx, pk, span.From, min(span.To, p.summary.daysEnd))
		}
		mu.Lock()
		defer mu.Unlock()
		found[pk] = *p // If the partition is read again, the last read is the consistent one.
		return err
	})
	return found, err
}

// hourDays returns the whole days from p's first hour to its last.
func (p *partition) hourDays() clickstats.Span {
	if len(p.hours) == 0 {
		return clickstats.Span{}
	}
	return clickstats.Span{From: p.hours[0].Start.Floor(clickstats.Day), To: p.hours[len(p.hours)-1].Start.Floor(clickstats.Day) + clickstats.Day}
}

// periods holds parts by their start.
type periods map[clickstats.Minute]clickstats.Parts

func (s counters) dumpSubject(ctx context.Context, subject store.Subject, recent map[string]partition, emit emitter) (err error) {
	send := func(period store.Period, start clickstats.Minute, parts clickstats.Parts) (err error) {
		if parts, err = parts.MergeIfLarger(maxUnmergedDumpBytes); err != nil || len(parts) == 0 {
			return err
		}
		// An erasure can leave items without any click.
		if counts, err := parts.Check(); err != nil || counts == (clickstats.Counts{}) {
			return err
		}
		return emit(store.Record{Clicks: &store.Clicks{Subject: subject, Period: period, Start: start, Parts: parts}})
	}
	var (
		hours, days  = periods{}, periods{}
		allDays, all clickstats.Parts
		daysEnd      clickstats.Minute
	)
	for _, pk := range partitionsOf(subject) {
		p := recent[pk]
		allDays = append(allDays, p.summary.total...)
		daysEnd = max(daysEnd, p.summary.daysEnd)
		for _, d := range p.days {
			days[d.start] = append(days[d.start], d.parts...)
		}
		move := p.summary.move
		moved := p.summary.moveIfInDays(p.days) != nil
		for _, h := range p.hours {
			hours[h.Start] = append(hours[h.Start], move.remainingParts(h)...)
			all, err = move.remainingParts(h).AppendWithoutTime(all)
			if err == nil && move.includes(h) && !moved {
				days[move.day()], err = h.frozen.AppendByQuarter(days[move.day()])
			}
			if err != nil {
				return err
			}
		}
	}
	if err := send(store.PeriodAllTime, 0, append(all, allDays...)); err != nil {
		return err
	}
	if err := send(store.PeriodAllDays, daysEnd, allDays); err != nil {
		return err
	}
	for start, parts := range hours {
		if err := send(store.PeriodHour, start, parts); err != nil {
			return err
		}
	}
	return s.dumpDays(ctx, partitionsOf(subject), recent, days, func(start clickstats.Minute, parts clickstats.Parts) error {
		return send(store.PeriodDay, start, parts)
	})
}

// dumpDays sends each day of a subject once, with the parts from all of its partitions. The recent days are
// already in days. The others are read as they are needed, so that memory use stays small.
func (s counters) dumpDays(ctx context.Context, pks []string, recent map[string]partition, days periods, send func(clickstats.Minute, clickstats.Parts) error) error {
	type source struct {
		next func() (day, error, bool)
		// lastStart is the start of the last day that next returned.
		lastStart clickstats.Minute
	}
	var sources []source
	for _, pk := range pks {
		next, stop := iter.Pull2(s.remainingDays(ctx, pk, recent[pk]))
		defer stop()
		sources = append(sources, source{next: next})
	}
	for len(sources) > 0 {
		d, err, more := sources[0].next()
		if err != nil {
			return err
		}
		sources[0].lastStart = d.start
		if more {
			days[d.start] = append(days[d.start], d.parts...)
		} else {
			sources = sources[1:]
		}
		slices.SortFunc(sources, func(a, b source) int { return int(a.lastStart - b.lastStart) })
		// Days before the position of the source that is furthest behind are complete.
		for start, parts := range days {
			if len(sources) == 0 || start < sources[0].lastStart {
				delete(days, start)
				if err := send(start, parts); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// remainingDays yields the days of a partition that recent did not read, oldest first.
func (s counters) remainingDays(ctx context.Context, pk string, p partition) iter.Seq2[day, error] {
	return func(yield func(day, error) bool) {
		if p.summary.daysEnd <= 0 {
			return
		}
		read := p.hourDays()
		for it, err := range s.table.between(ctx, pk, daySK(0), daySK(p.summary.daysEnd-1)) {
			var d day
			if err == nil {
				f := readItem(it)
				d.start, _ = f.period(dayPrefix)
				d.parts = f.blob(attrSum)
				err = f.err()
			}
			if (err != nil || d.start < read.From || d.start >= read.To) && !yield(d, err) {
				return
			}
		}
	}
}
