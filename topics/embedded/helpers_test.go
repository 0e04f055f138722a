package embedded

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const events, table = "events", "table"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func limit(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for ctx := limit(t); !ok(); time.Sleep(5 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting: " + what)
		}
	}
}

// running is a broker with an events topic and a compacted one, and a client.
type running struct {
	*Broker
	t      testing.TB
	client *kgo.Client
	admin  *kadm.Client
}

func start(t testing.TB, cfg Config) *running {
	t.Helper()
	cfg.Events = events
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	b, err := Open(cfg)
	check(t, err)
	t.Cleanup(func() { b.Close() })
	r := &running{Broker: b, t: t}
	r.client = r.newClient()
	r.admin = kadm.NewClient(r.client)
	must(r.admin.CreateTopics(limit(t), 1, 1, nil, events))
	must(r.admin.CreateTopics(limit(t), 1, 1, map[string]*string{"cleanup.policy": kadm.StringPtr("compact")}, table))
	return r
}

func (r *running) newClient(opts ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.Seeds()...), kgo.Dialer(r.Dial), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(MaxMessageBytes + 1024), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	}, opts...)...))
	r.t.Cleanup(client.Close)
	return client
}

func (r *running) stop() {
	r.client.Close()
	check(r.t, r.Close())
}

func (r *running) send(topic, key string, value []byte) (*kgo.Record, error) {
	return r.client.ProduceSync(limit(r.t), &kgo.Record{Topic: topic, Key: []byte(key), Value: value}).First()
}

// fill writes n records, each in a batch of its own.
func (r *running) fill(topic string, n int) {
	for i := range n {
		must(r.send(topic, fmt.Sprint("key", i), fmt.Append(nil, "value", i)))
	}
}

func (r *running) end(topic string) int64 {
	offset, _ := must(r.admin.ListEndOffsets(limit(r.t), topic)).Lookup(topic, 0)
	return offset.Offset
}

func (r *running) read(topic string) (records []*kgo.Record) {
	r.t.Helper()
	end, ctx := r.end(topic), limit(r.t)
	client := r.newClient(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	for end > 0 && (len(records) == 0 || records[len(records)-1].Offset < end-1) {
		fetches := client.PollFetches(ctx)
		check(r.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}
