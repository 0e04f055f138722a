package faults

import (
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/testkit/sim"
)

// judge sends what is left, and wants the truth in the API, in the derived
// topics and in a fresh view. It asks pledger's own verify last.
func (r *rig) judge(views *node) {
	r.t.Helper()
	r.sendRest()
	views.settle()
	stored := r.storedDeliveries()
	r.judgeAPI("the API", views, stored)
	r.judgeTopics()

	// The fresh view has no processor beside it, so it shows only what the changelog holds.
	if r.embedded {
		views.stop()
		views.dropCaches()
		views.start("ROLES=views")
	} else {
		views = r.node("views").start()
	}
	r.judgeAPI("a fresh view", views, stored)
	views.run("verify")
	views.stop()
	r.t.Logf("%d deliveries of %d events were acknowledged: none is lost or counted twice", r.acks.Load(), len(r.acked))
}

func (r *rig) judgeTopics() {
	r.t.Helper()
	if found := (sim.Judge{World: r.world}).Documents(r.newest(r.names.Subscriptions), r.newest(r.names.Contributions)); len(found) > 0 {
		r.t.Fatalf("the derived topics differ from the truth:\n%s", found)
	}
}

// storedDeliveries counts each event's deliveries in the events topic. There
// may be more than were acknowledged, since a fault can swallow an answer.
func (r *rig) storedDeliveries() map[string]int {
	r.t.Helper()
	counts, seen := map[string]int{}, map[[2]string]bool{}
	r.read(r.names.Events, func(record *kgo.Record) {
		headers := map[string]string{}
		for _, h := range record.Headers {
			headers[h.Key] = string(h.Value)
		}
		event := headers["provider"] + "/" + headers["event-id"]
		if delivery := [2]string{event, headers["delivery-id"]}; !seen[delivery] {
			seen[delivery] = true
			counts[event]++
		}
	})
	for event, acked := range r.acked {
		if counts[event] < acked {
			r.t.Fatalf("%s was acknowledged %d times and is in the events topic %d times", event, acked, counts[event])
		}
	}
	return counts
}

// judgeAPI checks deliveries too: a repeat of a lost event would hide the loss
// from every document.
func (r *rig) judgeAPI(where string, views *node, stored map[string]int) {
	r.t.Helper()
	ctx := patient(r.t)
	found, err := sim.Judge{World: r.world}.Check(ctx, views.api())
	check(r.t, err)
	if len(found) > 0 {
		r.t.Fatalf("%s differs from the truth:\n%s", where, found)
	}
	for _, gift := range r.world.Gifts {
		truth := gift.Truth(time.Time{}, sim.Webhooks)
		if truth == nil {
			continue
		}
		history, err := views.api().List(ctx, "/v1/subscriptions/"+string(gift.Provider)+"/"+gift.ID+"/events")
		check(r.t, err)
		shown := map[string]int{}
		for _, event := range history {
			shown[gjson.GetBytes(event, "id").Str] += int(gjson.GetBytes(event, "deliveries").Int())
		}
		for _, event := range truth.Events {
			if got, want := shown[event.ID()], stored[eventKey(event)]; got != want {
				r.t.Fatalf("%s shows %d deliveries of %s (%s of %s), and the events topic holds %d", where, got, event.ID(), event.Type(), gift.ID, want)
			}
		}
	}
}

func (r *rig) newest(topic string) map[string][]byte {
	r.t.Helper()
	values := map[string][]byte{}
	r.read(topic, func(record *kgo.Record) { values[string(record.Key)] = record.Value })
	return values
}

// read visits all of a topic, as any Kafka client would.
func (r *rig) read(topic string, visit func(*kgo.Record)) {
	r.t.Helper()
	ctx, client := patient(r.t), r.client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	check(r.t, err)
	check(r.t, ends.Error())
	unread := map[int32]int64{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			unread[partition] = end.Offset
		}
	}
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		check(r.t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			visit(record)
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		})
	}
}

// spoilDocuments deletes every document from the derived topics. Only reading
// every event again brings them all back.
func (r *rig) spoilDocuments() {
	r.t.Helper()
	var tombstones []*kgo.Record
	for _, topic := range []string{r.names.Subscriptions, r.names.Contributions} {
		for key := range r.newest(topic) {
			tombstones = append(tombstones, &kgo.Record{Topic: topic, Key: []byte(key)})
		}
	}
	if len(tombstones) == 0 {
		r.t.Fatal("there are no documents to spoil")
	}
	check(r.t, r.client().ProduceSync(patient(r.t), tombstones...).FirstErr())
}
