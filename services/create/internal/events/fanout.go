package events

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// The relay handles all workspaces' changes in sequence, so it must not spend long on any one. A batch of
// 1,000 links with 20 webhooks needs 20,000 jobs. The relay stores such changes in a few fan-out jobs instead.
// The outbox later expands those into webhook jobs, within the workspace's own share of the store.
const (
	// maxDirectJobs is how many webhook jobs the relay queues itself, for one workspace in one call of Record.
	maxDirectJobs = 8

	// maxFannedOutEdit is the size of the largest edit that is stored whole for the sake of a fan-out job. The relay
	// queues the jobs of larger ones itself.
	maxFannedOutEdit = 8 << 10

	changesPerFanOut = 100
	// maxFanOutBytes fits in a document, and has room for any event that an audit.Batch accepts.
	maxFanOutBytes = 256 << 10
	fanOutWorkers  = 32
	// fanOutTimeout is long, because a job spends most of it waiting for its share of the store.
	fanOutTimeout = 30 * time.Minute
)

// storedChange is one line of JSON in a fan-out job's payload.
type storedChange struct {
	// Event is an AuditEvent in protobuf.
	Event  []byte `json:"event"`
	Domain string `json:"domain,omitempty"`
	Code   string `json:"code"`
	Region string `json:"region,omitempty"`
	Purge  bool   `json:"purge,omitempty"`
	Scan   bool   `json:"scan,omitempty"`
}

func (c *change) mayFanOut() bool {
	return c.event.GetBefore() == nil || proto.Size(c.event) <= maxFannedOutEdit
}

func (c *change) encode() ([]byte, error) {
	event, err := proto.Marshal(c.event)
	if err != nil {
		return nil, err
	}
	line, err := json.Marshal(storedChange{Event: event, Domain: c.ref.Domain, Code: c.ref.Code, Region: c.region, Purge: c.purge, Scan: c.scan})
	return append(line, '\n'), err
}

func decodeChange(line []byte) (change, error) {
	var s storedChange
	if err := json.Unmarshal(line, &s); err != nil {
		return change{}, err
	}
	c := change{event: new(kurzv1.AuditEvent), ref: link.Ref{Domain: s.Domain, Code: s.Code}, region: s.Region, purge: s.Purge, scan: s.Scan}
	return c, proto.Unmarshal(s.Event, c.event)
}

// fanOutJobs packs one workspace's changes into jobs. A retry may pack them differently. That is harmless,
// because each event's own audit row says whether its jobs have been queued.
func (e *Events) fanOutJobs(workspace string, changes []change) ([]outbox.Job, error) {
	var jobs []outbox.Job
	packed := 0
	for i := range changes {
		line, err := changes[i].encode()
		if err != nil {
			return nil, fmt.Errorf("encode a change: %w", err)
		}
		if i == 0 || packed == changesPerFanOut || len(jobs[len(jobs)-1].Payload)+len(line) > maxFanOutBytes {
			jobs = append(jobs, outbox.Job{Kind: kindFanOut, Target: workspace, Region: e.opts.Region})
			packed = 0
		}
		j := &jobs[len(jobs)-1]
		j.Payload = append(j.Payload, line...)
		packed++
		if at := changes[i].event.GetTime().AsTime(); at.After(j.Time) {
			j.Time = at
		}
	}
	for i := range jobs {
		sum := sha256.Sum256(jobs[i].Payload)
		jobs[i].ID = hex.EncodeToString(sum[:audit.IDBytes])
		jobs[i].Key = uint64(crc32.ChecksumIEEE(sum[:]))
	}
	return jobs, nil
}

// fanOut records each change of a job as the relay would have.
func (e *Events) fanOut(ctx context.Context, jobs []outbox.Job) error {
	var changes []change
	for line := range bytes.Lines(jobs[0].Payload) {
		c, err := decodeChange(line)
		if err != nil {
			return fmt.Errorf("decode a change: %w", err)
		}
		changes = append(changes, c)
	}
	s := e.subscribersOf(ctx, jobs[0].Target)
	err := inParallel(len(changes), fanOutWorkers, func(i int) error {
		c := &changes[i]
		// The webhooks only serve to estimate the work here. record gets the same error and handles it.
		hooks, _ := s.webhooksFor(c)
		return e.outbox.Throttle(ctx, jobs[0], min(max(len(hooks), 1), concurrentAdds), func() error { return e.record(ctx, c, s) })
	})
	late := lateLinks{now: time.Now()}
	for _, c := range changes {
		if c.event.GetAfter().GetLink().GetPurgedAt() == nil {
			late.add(c.ref, c.event.GetTime().AsTime())
		}
	}
	// This is needed after a failure too, because a purge may have erased the job's payload before its retry.
	return errors.Join(err, late.report(ctx, e.opts.Purges))
}
