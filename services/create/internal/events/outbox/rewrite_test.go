package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
)

func TestRetryHasThePayloadThatWasWrittenDuringTheAttempt(t *testing.T) {
	s := newScene(t)
	var (
		o       *Outbox
		retried atomic.Pointer[string]
	)
	o = s.outbox("eu", func(ctx context.Context, j Job) error {
		if string(j.Payload) != "old" || j.Failures > 0 {
			retried.CompareAndSwap(nil, new(string(j.Payload)))
			return nil
		}
		if err := o.Rewrite(ctx, "team", func(Job) ([]byte, bool, error) { return []byte("new"), true, nil }); err != nil {
			t.Error(err)
		}
		return errors.New("the receiver is down")
	})
	if err := o.Add(t.Context(), Job{Kind: kind, Target: "team/hook", ID: "1", Region: "eu", Time: s.now(), Payload: []byte("old")}); err != nil {
		t.Fatal(err)
	}
	s.run(o)
	// The clock stands still, so a retry with the old payload would stay in the queue.
	s.drained()
	if got := retried.Load(); got == nil || *got != "new" {
		t.Errorf("the second attempt got %v", got)
	}
}
