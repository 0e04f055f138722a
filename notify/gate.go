package notify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"pledger/ledger"
)

// stale is the age beyond which a look at the ledger no longer shows that a
// notice is still true.
const stale = 2 * time.Second

// gate keeps notices waiting while the processor is behind. Its callers share
// one barrier.
type gate struct {
	settle func(context.Context) error

	mu    sync.Mutex
	began atomic.Int64 // when the last barrier that passed was begun
}

// pass waits until the table shows every event acknowledged before a time, and
// is not far behind on later ones.
func (g *gate) pass(ctx context.Context, at ledger.Time) error {
	open := func() bool { return ledger.Time(g.began.Load()) >= max(at, now()-millis(stale)) }
	if open() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for !open() { // a slow barrier is repeated, for what arrived while it waited
		began := now()
		if err := g.settle(ctx); err != nil {
			return err
		}
		g.began.Store(int64(began))
	}
	return nil
}
