package redirect

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
)

// clickIDKey holds the key for click ids, once it has been read.
type clickIDKey struct {
	key atomic.Pointer[clickid.Key]
	// tried is closed when the first attempt to read the key has ended.
	tried chan struct{}
}

// get returns nil if there is no key yet. It waits for the first attempt, so that the first redirect has its id, but
// not for later ones.
func (k *clickIDKey) get() clickid.Key {
	<-k.tried
	if key := k.key.Load(); key != nil {
		return *key
	}
	return nil
}

// loadKeys gives buffer the key for hashing visitors, and ids the one for click ids. It retries until the store can
// be read.
func (s *Service) loadKeys(ctx context.Context, buffer *clickbuffer.Buffer, ids *clickIDKey) error {
	vault := secrets.New(s.parts.Control)
	backoff := retry.NewBackoff(100*time.Millisecond, 500*time.Millisecond)
	for first := true; ; first = false {
		reading, cancel := context.WithTimeout(ctx, s.config.StoreTimeout)
		root, err := vault.Root(reading)
		cancel()
		if err == nil {
			ids.key.Store(new(clickid.Key(root.For(clickid.KeyPurpose))))
		}
		if first {
			close(ids.tried)
		}
		if err == nil {
			return buffer.SetKey(root.For("visitor"))
		}
		if first && ctx.Err() == nil {
			s.process.Log.Warn("visitors are not counted, and redirects get no click ids, until the deployment's secret can be read", "error", err)
		}
		if backoff.Wait(ctx) != nil {
			return nil //nolint:nilerr // The process is stopping.
		}
	}
}
