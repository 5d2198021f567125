package erasure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// kind is what a job erases. It is the start of the job's id, up to a slash.
type kind string

const (
	ofLink      kind = "link"
	ofWorkspace kind = "workspace"
	ofPerson    kind = "person"
)

// job is an unfinished erasure, as it is stored in the collection "erasures".
type job struct {
	// Actor asked for the erasure at the time At.
	Actor string    `json:"actor"`
	At    time.Time `json:"at"`
	// ChangedAt is when the job last purged a link or deleted the account. The last pass must begin SettleTime later.
	ChangedAt time.Time `json:"changed_at,omitzero"`
	// Erased is set after the last pass. Only the steps that end the job remain.
	Erased bool `json:"erased,omitempty"`

	// Workspace is set for a workspace and for a link.
	Workspace string `json:"workspace,omitempty"`
	Domain    string `json:"domain,omitempty"`
	Code      string `json:"code,omitempty"`

	User string `json:"user,omitempty"`
	// Address and Workspaces come from the account. Address is cleared when Erased is set.
	Address    accounts.AddressHash `json:"address,omitempty"`
	Workspaces []string             `json:"workspaces,omitempty"`
}

// task is a job that has been read, with its id and token.
type task = store.Entry[job]

func (j *job) ref() link.Ref { return link.Ref{Domain: j.Domain, Code: j.Code} }

func (s *Service) jobs() store.Collection[job] {
	return store.NewCollection[job](s.Control, "erasures")
}

// enqueue stores j under id. If that job exists, it keeps its actor and time, and gets another pass.
func (s *Service) enqueue(ctx context.Context, id string, j job) (*task, error) {
	for {
		t, err := s.jobs().Get(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			t.Value, err = j, nil
		}
		if err == nil {
			t.Value.Erased = false
			err = s.save(ctx, &t)
		}
		if err == nil {
			return &t, nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return nil, fmt.Errorf("store an erasure: %w", err)
		}
	}
}

func (s *Service) save(ctx context.Context, t *task) (err error) {
	*t, err = s.jobs().Save(ctx, *t)
	return err
}

// remove deletes t's job, unless it was enqueued again meanwhile.
func (s *Service) remove(ctx context.Context, t *task) error {
	if err := s.jobs().Delete(ctx, *t); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// settled reports whether a pass that begins at that time can be j's last.
func (s *Service) settled(j *job, at time.Time) bool { return at.Sub(j.ChangedAt) >= s.SettleTime }

func now() time.Time { return link.TruncateTime(time.Now()) }
