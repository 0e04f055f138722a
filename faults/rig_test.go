package faults

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/testkit/sim"
	"pledger/topics"
)

const (
	allRoles = "ingest,processor,views,reconciler,notifier"
	// sessionTimeout is short, because a Kafka group waits it out after each kill.
	sessionTimeout = 3 * time.Second
	burst          = 25
)

// A rig is one ledger under test, and the providers that feed it.
type rig struct {
	t        testing.TB
	random   *mathrand.Rand
	embedded bool
	brokers  []string
	names    topics.Names
	settings []string

	world   *sim.World
	all     []sim.Delivery
	sent    int
	ingests []*node // traffic goes to these in turn

	mu    sync.Mutex
	acked map[string]int // 200s, by eventKey
	acks  atomic.Int64
}

func eventKey(e sim.Event) string { return string(e.Gift.Provider) + "/" + e.ID() }

// newRig makes a world of gifts with many refunds and disputes, which must be
// linked to their subscriptions. With no brokers, it uses the embedded one.
func newRig(t testing.TB, brokers []string, gifts int) *rig {
	seed := uint64(setting(t, "SEED", 1))
	r := &rig{t: t, random: mathrand.New(mathrand.NewPCG(seed, 0)), brokers: brokers, acked: map[string]int{}}
	r.world = sim.New(sim.Config{Seed: seed, Providers: []sim.Provider{sim.Stripe, sim.Razorpay}, Gifts: gifts, OneOffs: gifts / 10, Eventful: 5})
	r.all = sim.Chaos{Seed: seed, Late: 0.2, Twice: 0.2}.Schedule(r.world.Events())
	r.names = topics.NamesFor("t" + rand.Text()[:8])
	r.settings = []string{
		"STRIPE_WEBHOOK_SECRET=" + sim.StripeSecret, "RAZORPAY_WEBHOOK_SECRET=" + sim.RazorpaySecret, "TOPIC_PREFIX=" + r.names.Prefix,
	}
	if r.embedded = brokers == nil; r.embedded {
		r.brokers = []string{freeAddr()}
		r.settings = append(r.settings, "KAFKA_ADDR="+r.brokers[0])
	} else {
		r.settings = append(r.settings, "BROKERS="+commas(brokers), "PARTITIONS=4", "SESSION_TIMEOUT="+sessionTimeout.String())
	}
	return r
}

// serve starts a process that takes a share of the traffic.
func (r *rig) serve(roles string, settings ...string) *node {
	r.t.Helper()
	n := r.node(roles, settings...).start()
	r.ingests = append(r.ingests, n)
	return n
}

// send delivers until each gets its 200, as a provider does.
func (r *rig) send(ctx context.Context, to *node, deliveries []sim.Delivery) error {
	sender := sim.Sender{URL: to.ingest, Connections: 8, Patience: patience, OnAck: func(d sim.Delivery, _ time.Duration) { r.note(d) }}
	_, err := sender.Send(ctx, deliveries)
	return err
}

func (r *rig) note(d sim.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acked[eventKey(d.Event)]++
	r.acks.Add(1)
}

// post delivers once, and returns the answer.
func (r *rig) post(to *node, d sim.Delivery) (status int, took time.Duration) {
	r.t.Helper()
	body := d.Append(nil)
	req, err := http.NewRequest(http.MethodPost, to.ingest+d.Path(), bytes.NewReader(body))
	check(r.t, err)
	d.Sign(req.Header, body, "")
	began := time.Now()
	resp, err := prober.Do(req)
	check(r.t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	check(r.t, err)
	if resp.StatusCode == http.StatusOK {
		r.note(d)
	}
	return resp.StatusCode, time.Since(began)
}

// next takes up to n of the deliveries that have not been sent.
func (r *rig) next(n int) []sim.Delivery {
	from := r.sent
	r.sent = min(from+n, len(r.all))
	return r.all[from:r.sent]
}

func (r *rig) sendRest() {
	r.t.Helper()
	check(r.t, r.send(r.t.Context(), r.ingests[0], r.next(len(r.all))))
}

// during runs fault under traffic: one of so many equal shares of the world's
// deliveries, in bursts with a pause between them, and then repeats of earlier
// ones for as long as the fault lasts.
func (r *rig) during(shares int, pause time.Duration, fault func()) {
	r.t.Helper()
	fresh, earlier := r.next(len(r.all)/shares+1), r.all[:r.sent]
	var over atomic.Bool
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; err == nil && (len(fresh) > 0 || !over.Load()); i++ {
			batch, wait := fresh[:min(burst, len(fresh))], pause
			if fresh = fresh[len(batch):]; len(batch) == 0 {
				from := mathrand.IntN(len(earlier))
				batch, wait = earlier[from:min(from+burst, len(earlier))], max(pause, 20*time.Millisecond)
			}
			if err = r.send(r.t.Context(), r.ingests[i%len(r.ingests)], batch); !over.Load() {
				time.Sleep(wait)
			}
		}
		done <- err
	}()
	fault()
	over.Store(true)
	check(r.t, <-done)
}

// afterAcks waits for n more deliveries to be accepted.
func (r *rig) afterAcks(n int) {
	r.t.Helper()
	target := r.acks.Load() + int64(n)
	eventually(r.t, "deliveries are accepted", 200*time.Microsecond, func() bool { return r.acks.Load() >= target })
}

// jitter sleeps for up to limit, to vary the moment of a fault.
func (r *rig) jitter(limit time.Duration) { time.Sleep(time.Duration(r.random.Int64N(int64(limit)))) }

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.brokers...), kgo.MetadataMinAge(100*time.Millisecond))...)
	check(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) admin() *kadm.Client { return kadm.NewClient(r.client()) }

// awaitProcessors waits until the group is stable with n members.
func (r *rig) awaitProcessors(n int) {
	r.t.Helper()
	admin := r.admin()
	eventually(r.t, "the processors have regrouped", 50*time.Millisecond, func() bool {
		groups, _ := admin.DescribeGroups(r.t.Context(), r.names.Group)
		return groups[r.names.Group].State == "Stable" && len(groups[r.names.Group].Members) == n
	})
}

// backlog counts the events whose offsets the processor has not committed.
func (r *rig) backlog(admin *kadm.Client) (n int64) {
	r.t.Helper()
	committed, err := admin.FetchOffsets(patient(r.t), r.names.Group)
	check(r.t, err)
	ends, err := admin.ListEndOffsets(patient(r.t), r.names.Events)
	check(r.t, err)
	ends.Each(func(end kadm.ListedOffset) {
		at, _ := committed.Lookup(end.Topic, end.Partition)
		n += end.Offset - max(at.At, 0)
	})
	return n
}
