package topics

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
)

// The control topic keeps what cannot be rebuilt from events. Values are JSON,
// and each user of the topic puts its own name and a slash before its keys.

// ControlRecord returns the record that sets a key, or deletes it if value is nil.
func (c *Cluster) ControlRecord(key string, value any) (*kgo.Record, error) {
	r := &kgo.Record{Topic: c.Control, Key: []byte(key), Headers: []kgo.RecordHeader{{Key: headerFormat, Value: []byte(format)}}}
	var err error
	if value != nil {
		r.Value, err = json.Marshal(value)
	}
	return r, err
}

// PutControl durably sets a key of the control topic, or deletes it if value is nil.
func (c *Cluster) PutControl(ctx context.Context, key string, value any) error {
	r, err := c.ControlRecord(key, value)
	if err != nil {
		return err
	}
	return c.Produce(ctx, r)
}

// Produce writes records through the shared client, and gives up waiting when
// ctx ends, although they may still be written then.
func (c *Cluster) Produce(ctx context.Context, records ...*kgo.Record) error {
	return ProduceAll(ctx, c.client, records)
}

// ProduceAll is ProduceSync that returns when ctx ends. An idempotent client
// would keep its caller waiting for as long as the broker is away.
func ProduceAll(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- client.ProduceSync(ctx, records...).FirstErr() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// DecodeControl reads the value of a control record that is not a deletion.
func DecodeControl(r *kgo.Record, into any) error {
	if version := Header(r, headerFormat); string(version) != format {
		return fmt.Errorf("control record %s has format %q, %w", r.Key, version, ledger.ErrNewerFormat)
	}
	if err := json.Unmarshal(r.Value, into); err != nil {
		return fmt.Errorf("control record %s: %w", r.Key, err)
	}
	return nil
}

// Own runs work for as long as this process is the one owner of a role: the
// member of the role's consumer group that holds the control topic. It ends
// work's context before another process takes over, calls work again after an
// error or when ownership returns, and itself returns when ctx ends.
func (c *Cluster) Own(ctx context.Context, role string, work func(context.Context) error) error {
	var mu sync.Mutex
	stop := func() {}
	resign := func(context.Context, *kgo.Client, map[string][]int32) {
		mu.Lock()
		defer mu.Unlock()
		stop()
	}
	assume := func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
		if len(assigned[c.Control]) == 0 {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		stop()
		term, cancel := context.WithCancel(ctx)
		var working sync.WaitGroup
		working.Go(func() { c.Supervise(term, role, work) })
		stop = func() { cancel(); working.Wait() }
	}
	client, err := c.NewClient(
		kgo.ConsumerGroup(c.Prefix+"."+role), kgo.ConsumeTopics(c.Control), kgo.DisableAutoCommit(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.SessionTimeout(c.Config.SessionTimeout), kgo.HeartbeatInterval(c.Config.SessionTimeout/10),
		kgo.OnPartitionsAssigned(assume), kgo.OnPartitionsLost(resign),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			if len(revoked[c.Control]) > 0 {
				resign(ctx, client, revoked)
			}
		}))
	if err != nil {
		return err
	}
	client.PauseFetchTopics(c.Control)
	<-ctx.Done()
	leave, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	resign(ctx, client, nil)
	_ = client.LeaveGroupContext(leave) // the group drops a silent member in time anyway
	client.Close()
	return nil
}

// Supervise calls run until ctx ends, waiting longer after each quick failure.
func (c *Cluster) Supervise(ctx context.Context, role string, run func(context.Context) error) {
	const shortest, longest = 100 * time.Millisecond, 5 * time.Second
	for wait := shortest; ctx.Err() == nil; wait = min(2*wait, longest) {
		started := time.Now()
		err := run(ctx)
		if time.Since(started) > 2*longest {
			wait = shortest
		}
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("restarting after an error", "role", role, "error", err)
		}
		_ = Pause(ctx, wait)
	}
}
