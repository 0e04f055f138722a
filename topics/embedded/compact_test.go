package embedded

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
)

func (r *running) compactNow() {
	r.t.Helper()
	e, views := r.plan(1)
	if views == nil {
		r.t.Fatal("nothing to compact")
	}
	check(r.t, r.compact(e, views))
}

// churn rewrites and deletes a few keys, with every codec, and returns what it wrote.
func (r *running) churn(n int) (written []*kgo.Record) {
	random := rand.New(rand.NewPCG(uint64(r.end(table)), 1))
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		client := r.newClient(kgo.ProducerBatchCompression(codec))
		for range n / 20 {
			var batch []*kgo.Record
			for range 5 {
				record := &kgo.Record{
					Topic: table, Key: fmt.Append(nil, "key", random.IntN(30)), Timestamp: time.UnixMilli(random.Int64N(1e12)),
					Headers: []kgo.RecordHeader{{Key: "h", Value: fmt.Append(nil, random.Int())}},
				}
				if size := random.IntN(40); size > 5 { // else a tombstone; 6 is an empty value
					record.Value = append([]byte{}, slices.Repeat(fmt.Append(nil, random.Int()), size-6)...)
				}
				batch = append(batch, record)
			}
			check(r.t, client.ProduceSync(limit(r.t), batch...).FirstErr())
			written = append(written, batch...)
		}
		client.Close()
	}
	return written
}

func lastOfEachKey(records []*kgo.Record) (kept []*kgo.Record) {
	for i, r := range records {
		if !slices.ContainsFunc(records[i+1:], func(later *kgo.Record) bool { return string(later.Key) == string(r.Key) }) {
			kept = append(kept, r)
		}
	}
	return kept
}

func sameRecords(t *testing.T, got, want []*kgo.Record) {
	t.Helper()
	show := func(r *kgo.Record) string {
		return fmt.Sprintf("%d %s=%q tombstone=%t %d %s", r.Offset, r.Key, r.Value, r.Value == nil, r.Timestamp.UnixMilli(), r.Headers)
	}
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
	for i := range got {
		if show(got[i]) != show(want[i]) {
			t.Fatalf("got  %s\nwant %s", show(got[i]), show(want[i]))
		}
	}
}

func folderBytes(dir string) (total int64) {
	for _, s := range must(listSegments(dir)) {
		total += s.Size
	}
	return total
}

func TestCompactionKeepsTheLastRecordOfEachKey(t *testing.T) {
	r := start(t, Config{segmentBytes: 4000})
	r.fill(events, 5)
	r.fill(events, 5)
	id := must(r.admin.ListTopics(limit(t)))[table].ID
	dir := filepath.Join(partitionsDir(r.cfg.Dir), "table-0")
	var written []*kgo.Record
	for range 2 {
		written = append(written, r.churn(300)...)
		before := folderBytes(dir)
		r.compactNow()
		sameRecords(t, r.read(table), lastOfEachKey(written))
		if after := folderBytes(dir); after > before/4 {
			t.Errorf("%d bytes became %d", before, after)
		}
	}
	r.stop()

	r = start(t, r.cfg)
	sameRecords(t, r.read(table), lastOfEachKey(written))
	if _, views := r.plan(1); views != nil {
		t.Error("a restart made the compacted log look grown")
	}
	if must(r.admin.ListTopics(limit(t)))[table].ID != id || r.end(table) != 600 || len(r.read(events)) != 10 {
		t.Error("the topic's ID, its end or the events changed")
	}
}

// A kill leaves the files as they are, so a copy taken at each step stands for one.
func TestKillAtEachStepOfCompactionLosesNothing(t *testing.T) {
	var r *running
	var written []*kgo.Record
	kills := map[string]string{}
	r = start(t, Config{segmentBytes: 4000, reached: func(step string) {
		if step == "copied" { // both into the segment that was copied, and into new ones
			written = append(written, must(r.send(table, "key1", []byte("meanwhile"))))
			written = append(written, r.churn(60)...)
		}
		kills[step] = r.killedCopy()
	}})
	written = r.churn(200)
	written = append(written, must(r.send(table, "key2", []byte("small"))))
	copied := len(written)
	r.compactNow()
	compacted := append(lastOfEachKey(written[:copied]), written[copied:]...)
	sameRecords(t, r.read(table), compacted)

	for step, want := range map[string][]*kgo.Record{"copied": written, "completed": written, "moved out": written, "moved in": compacted} {
		t.Run(step, func(t *testing.T) {
			sameRecords(t, start(t, Config{Dir: kills[step]}).read(table), want)
			if exists(compactingDir(kills[step])) {
				t.Error("the work folder was left behind")
			}
		})
	}
}

func (r *running) killedCopy() string {
	dir := r.t.TempDir()
	check(r.t, os.CopyFS(dir, os.DirFS(r.cfg.Dir)))
	return dir
}

func TestCompactionOfADeletedTopicIsDropped(t *testing.T) {
	var r *running
	r = start(t, Config{reached: func(string) {
		must(r.admin.DeleteTopic(limit(t), table))
		must(r.admin.CreateTopic(limit(t), 1, 1, nil, table))
	}})
	r.churn(40)
	r.compactNow()
	r.client.PurgeTopicsFromClient(table)
	if end := r.end(table); end != 0 {
		t.Errorf("the new topic ends at %d", end)
	}
}

type saramaDialer struct{ *Broker }

func (d saramaDialer) Dial(network, addr string) (net.Conn, error) {
	return d.Broker.Dial(context.Background(), network, addr)
}

func (r *running) saramaClient(maxWait time.Duration) sarama.Client {
	cfg := sarama.NewConfig()
	cfg.Version = sarama.V3_6_0_0
	cfg.Net.Proxy.Enable, cfg.Net.Proxy.Dialer = true, saramaDialer{r.Broker}
	cfg.Net.ReadTimeout, cfg.Consumer.MaxWaitTime, cfg.Consumer.Return.Errors = 5*time.Minute, maxWait, true
	client := must(sarama.NewClient(r.Seeds(), cfg))
	r.t.Cleanup(func() { client.Close() })
	return client
}

func TestClientsDoNotNoticeCompaction(t *testing.T) {
	r := start(t, Config{CompactBytes: 1, segmentBytes: 4000})
	var joins atomic.Int32
	member := r.newClient(kgo.ConsumerGroup("group"), kgo.ConsumeTopics(events, table), kgo.HeartbeatInterval(20*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joins.Add(1) }))
	view := must(must(sarama.NewConsumerFromClient(r.saramaClient(time.Minute))).ConsumePartition(table, 0, sarama.OffsetOldest))
	defer view.AsyncClose()

	ctx, engines := limit(t), map[*engine]bool{}
	for i := int64(0); len(engines) < 4; i++ {
		engines[r.current()] = true
		for _, topic := range []string{events, table} {
			if offset := must(r.send(topic, "key", []byte("value"))).Offset; offset != i {
				t.Fatalf("record %d of %s got offset %d", i, topic, offset)
			}
		}
		for seen := 0; seen < 2; {
			fetches := member.PollFetches(ctx)
			check(t, fetches.Err())
			seen += fetches.NumRecords()
		}
		select {
		case m := <-view.Messages():
			if m.Offset != i {
				t.Fatalf("sarama read offset %d, want %d", m.Offset, i)
			}
		case err := <-view.Errors():
			t.Fatal(err)
		case <-ctx.Done():
			t.Fatal("sarama's reader starved")
		}
	}
	if joins.Load() != 1 {
		t.Errorf("the member joined %d times", joins.Load())
	}
}
