package topics

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"pledger/ledger"
)

func newCluster(t *testing.T, brokers int) (*kfake.Cluster, *Cluster) {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.GroupMinSessionTimeout(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	c, err := Connect(t.Context(), Config{Seeds: broker.ListenAddrs(), Prefix: "p", Partitions: 12, SessionTimeout: time.Second, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return broker, c
}

func TestStartUpRefusesTopicsThatWouldLoseEvents(t *testing.T) {
	set := func(topic, name, value string) func(*Cluster) error {
		return func(c *Cluster) error {
			_, err := c.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
			return err
		}
	}
	grow := func(topics ...string) func(*Cluster) error {
		return func(c *Cluster) error { _, err := c.Admin.CreatePartitions(t.Context(), 1, topics...); return err }
	}
	for want, change := range map[string]func(*Cluster) error{
		"p.events --add-config retention.ms=-1":             set("p.events", "retention.ms", "604800000"),
		"p.events --add-config retention.bytes=-1":          set("p.events", "retention.bytes", "1000000"),
		"p.events --add-config cleanup.policy=delete":       set("p.events", "cleanup.policy", "compact"),
		"p.events --add-config max.message.bytes":           set("p.events", "max.message.bytes", "1048588"),
		"p.ledger-table --add-config cleanup.policy=compac": set("p.ledger-table", "cleanup.policy", "compact,delete"),
		"p.ledger-loop has 13 partitions":                   grow("p.ledger-loop"),
		"have changed from 12 to 13":                        grow("p.events", "p.ledger-table", "p.ledger-loop", "p.subscriptions", "p.contributions", "p.notices"),
		"p.events was deleted":                              func(c *Cluster) error { _, err := c.Admin.DeleteTopic(t.Context(), c.Events); return err },
	} {
		_, c := newCluster(t, 1)
		if err := change(c); err != nil {
			t.Fatal(err)
		}
		_, err := Connect(t.Context(), c.Config)
		if _, refused := errors.AsType[*Refusal](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestTopicsAreReplicatedAndTheLedgerKeepsItsIdentity(t *testing.T) {
	broker, c := newCluster(t, 3)
	if info := broker.TopicInfo(c.Events); info.NumReplicas != 3 || *info.Configs["min.insync.replicas"] != "2" {
		t.Errorf("%+v", info)
	}
	config := c.Config
	config.Partitions = 5
	again, err := Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer again.Close()
	if again.Ledger != c.Ledger || again.Partitions != 12 || c.Ledger.ID == "" {
		t.Errorf("%+v, then %+v with %d partitions", c.Ledger, again.Ledger, again.Partitions)
	}
}

// The hashes are those in the test of Kafka's own Utils.murmur2.
func TestKeysArePartitionedAsJavaDoes(t *testing.T) {
	for key, hash := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107} {
		if got := (&Cluster{Partitions: 997}).PartitionOf(key); got != hash&0x7fffffff%997 {
			t.Errorf("%s is in partition %d", key, got)
		}
	}
}

func TestAnEventComesBackAsItWasAppended(t *testing.T) {
	_, c := newCluster(t, 1)
	events := []Event{
		{Provider: "stripe", Object: "sub_1", Delivery: NewDelivery("evt_1", ledger.Webhook), Live: true, Body: []byte("{}")},
		{Provider: "stripe", Object: "sub_1", Delivery: NewDelivery("evt/\xff", ledger.Reconciliation), Body: make([]byte, MaxBodyBytes)},
	}
	if err := c.Append(t.Context(), events...); err != nil {
		t.Fatal(err)
	}
	for offset, want := range events {
		want.Offset = int64(offset)
		if got, err := c.Fetch(t.Context(), want.Key(), want.Offset); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("event %d: %+v, %v", offset, got.Delivery, err)
		}
	}
}

func TestFormatOneOfAnEvent(t *testing.T) {
	headers := map[string]string{
		"format": "1", "provider": "paypal", "event-id": "WH-1", "delivery-id": "ff", "received-at": "2026-01-02T03:04:05.678Z", "source": "reconciliation", "mode": "test",
	}
	decode := func() (Event, error) {
		return DecodeEvent("paypal/I-1", []byte("{}"), 7, func(name string) []byte { return []byte(headers[name]) })
	}
	want := Event{Provider: "paypal", Object: "I-1", Body: []byte("{}"), Delivery: ledger.Delivery{EventID: "WH-1", ID: 255, ReceivedAt: 1767323045678, Source: ledger.Reconciliation, Offset: 7}}
	if got, err := decode(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
	for _, h := range want.record("t").Headers {
		if string(h.Value) != headers[h.Key] {
			t.Errorf("header %s is written as %s", h.Key, h.Value)
		}
	}
	headers["format"] = "2"
	if _, err := decode(); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestAppendFailsUnlessTheBrokerHasTheEvent(t *testing.T) {
	broker, c := newCluster(t, 1)
	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := c.Append(ctx, Event{Provider: "stripe", Object: "sub_1", Delivery: NewDelivery("evt_1", ledger.Webhook)}); err == nil {
		t.Fatal("it succeeded")
	}
}

func TestTheBarrierWaitsForEachHop(t *testing.T) {
	_, c := newCluster(t, 1)
	partition := c.PartitionOf("k")
	write := func(topic string) {
		if err := c.Produce(t.Context(), &kgo.Record{Topic: topic, Key: []byte("k")}); err != nil {
			t.Fatal(err)
		}
	}
	commit := func(topic string, at int64, mark string) {
		var offsets kadm.Offsets
		offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: at, LeaderEpoch: -1, Metadata: mark})
		if err := c.Admin.CommitAllOffsets(t.Context(), c.Group, offsets); err != nil {
			t.Fatal(err)
		}
	}
	write(c.Events)
	passed := make(chan Offsets, 1)
	go func() { ends, _ := c.Barrier(t.Context()); passed <- ends }()
	for i, step := range []func(){
		func() { commit(c.Events, 1, markPrefix+"of deleted topics") },
		func() { write(c.Loop); commit(c.Events, 1, c.OutputMark()) },
		func() { write(c.Loop); commit(c.Loop, 1, c.OutputMark()) },
	} {
		step()
		select {
		case <-passed:
			t.Fatalf("it passed after step %d", i)
		case <-time.After(100 * time.Millisecond):
		}
	}
	write(c.Table)
	commit(c.Loop, 2, c.OutputMark())
	if ends := <-passed; ends.Sum() != 1 {
		t.Fatalf("the changelog's ends are %v", ends)
	}
}

func TestARoleHasOneOwnerAndIsHandedOver(t *testing.T) {
	broker, c := newCluster(t, 1)
	var owners atomic.Int32
	var running sync.WaitGroup
	defer running.Wait()
	began, stops := make(chan int, 100), map[int]context.CancelFunc{}
	for i := range 2 {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		stops[i] = stop
		running.Go(func() {
			_ = c.Own(ctx, "role", func(ctx context.Context) error {
				if owners.Add(1) > 1 {
					t.Error("two owners at once")
				}
				began <- i
				<-ctx.Done()
				owners.Add(-1)
				return nil
			})
		})
	}
	if _, err := broker.WaitGroupStable(t.Context(), "p.role", 2); err != nil {
		t.Fatal(err)
	}
	first := <-began
	stops[first]()
	for <-began == first {
	}
}
