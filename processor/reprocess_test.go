package processor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/ledger"
	"pledger/processor"
	"pledger/provider"
	"pledger/provider/stripe"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
)

// faultyReader is Stripe's, with a bug.
type faultyReader struct {
	stripe.Reader
	bug func(*ledger.Facts) error
}

func (r faultyReader) Read(e provider.Event) (ledger.Facts, error) {
	facts, err := r.Reader.Read(e)
	return facts, errors.Join(err, r.bug(&facts))
}

func misreading(bug func(*ledger.Facts) error) processor.Rules {
	return processor.CurrentRules(faultyReader{bug: bug})
}

func faultyRules() map[string]processor.Rules {
	derivation := processor.CurrentRules(stripe.Reader{})
	derivation.Derive = func(row *ledger.Row) *ledger.Gift {
		gift := ledger.Derive(row)
		if gift != nil && len(gift.Contributions) > 0 {
			phantom := gift.Contributions[0]
			phantom.ID += "_phantom"
			gift.Contributions, gift.Subscription.Status = append(gift.Contributions, phantom), ledger.Lapsed
		}
		return gift
	}
	return map[string]processor.Rules{
		"derivation": derivation,
		"parser": misreading(func(f *ledger.Facts) error {
			if f.Bill != nil && f.Bill.State == ledger.BillPaid {
				f.Bill.ID, f.Bill.Amount = f.Bill.ID+"_phantom", 1
			}
			if len(f.Returns) > 0 {
				panic("refunds are not understood")
			}
			return nil
		}),
		"link": misreading(func(f *ledger.Facts) error {
			if f.Subscription != "" && f.Bill != nil {
				f.Subscription = "sub_wrong"
			}
			return nil
		}),
	}
}

func TestReprocessingAppliesAFix(t *testing.T) {
	resets := map[string]func(*rig){
		"command": func(r *rig) { r.reprocess("") },
		// As kafka-consumer-groups --reset-offsets --all-topics --to-earliest does.
		"offset reset": func(r *rig) {
			r.restart(func(s *app.Settings) { s.Roles = []string{app.RoleViews} })
			starts, err := r.Cluster().Admin.ListStartOffsets(r.t.Context(), names.Events, names.Loop)
			if err = errors.Join(err, r.Cluster().Admin.CommitAllOffsets(r.t.Context(), names.Group, starts.Offsets())); err != nil {
				r.t.Fatal(err)
			}
			r.restart(func(s *app.Settings) { s.Roles = []string{app.RoleProcessor, app.RoleViews} })
		},
	}
	for fault, rules := range faultyRules() {
		for how, reset := range resets {
			t.Run(fault+"/"+how, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, 15, func(s *app.Settings) { s.Rules = &rules })
				stream := r.stream()
				r.Send(stream)
				r.Settle()
				if len(r.published()) == 0 {
					t.Fatal("the fault did no harm")
				}
				fixed := processor.CurrentRules(stripe.Reader{})
				fixed.Revision++
				r.restart(func(s *app.Settings) { s.Rules = &fixed })
				reset(r)
				r.mustBeRight()
				if got := r.deliveries(); got != len(stream) {
					t.Errorf("%d deliveries noted, want %d", got, len(stream))
				}
				for _, topic := range []string{names.Subscriptions, names.Contributions} {
					r.crmMustAgree(topic)
				}
			})
		}
	}
}

// crmMustAgree replays a topic by the rule that CRMs follow, which must end at
// the newest documents, each at the fixed rules' revision.
func (r *rig) crmMustAgree(topic string) {
	type held struct {
		Derivation, Version int
		document            []byte
	}
	crm := map[string]held{}
	if err := r.Cluster().Scan(r.t.Context(), topic, func(record *kgo.Record) error {
		next, old := held{document: record.Value}, crm[string(record.Key)]
		if record.Value == nil || json.Unmarshal(record.Value, &next) == nil && (next.Derivation > old.Derivation || next.Derivation == old.Derivation && next.Version >= old.Version) {
			crm[string(record.Key)] = next
		}
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
	for key, want := range r.latest(topic) {
		if got := crm[key]; !bytes.Equal(got.document, want) || want != nil && got.Derivation != ledger.Revision+1 {
			r.t.Errorf("%s: a CRM holds\n%s\nand the topic\n%s", key, got.document, want)
		}
	}
}

func TestReprocessingSinceATimeReadsOnlyLaterEvents(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5)
	stream := r.stream()
	r.Send(stream[:20])
	since := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	testkit.Eventually(t, "the clock has moved on", func() bool { return time.Now().After(since) })
	r.Send(stream[20:])
	r.Settle()
	if got := r.reprocess("?since=" + url.QueryEscape(since.Format(time.RFC3339Nano))).Deliveries; got != int64(len(stream)-20) {
		t.Errorf("read %d deliveries again, want %d", got, len(stream)-20)
	}
	r.mustBeRight()
}

func TestReprocessingNeverSkipsWaitingEvents(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5, func(s *app.Settings) { s.Roles = []string{app.RoleIngest} })
	r.Send(r.stream())
	if !r.reprocess("?since=2999-01-01T00:00:00Z").Pending {
		t.Error("it did not say that no processor runs")
	}
	r.restart(func(s *app.Settings) { s.Roles = []string{app.RoleProcessor, app.RoleViews} })
	r.mustBeRight()
}

func TestReprocessingRefusesWhileOtherProcessorsRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, func(s *app.Settings) { s.SessionTimeout = 3 * time.Second })
	testkit.Start(t, func(s *app.Settings) { *s = r.Settings; r.forget(s) })
	if failure := r.command("/v1/reprocess", nil); !strings.Contains(failure, "other processes: pledger-") {
		t.Errorf("got %q", failure)
	}
}

func TestADeletedTopicIsRebuilt(t *testing.T) {
	for _, topic := range []string{names.Table, names.Loop, names.Subscriptions, names.Contributions, names.Control} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 6)
			stream := r.stream()
			r.Send(stream[:len(stream)/2])
			r.Settle()
			old := r.Cluster()
			if err := r.broker.DeleteTopic(topic); err != nil {
				t.Fatal(err)
			}
			testkit.Eventually(t, "the roles have restarted", func() bool { return r.Cluster() != old && r.Ready() })
			r.Send(stream[len(stream)/2:])
			r.mustBeRight()
			if got := r.deliveries(); got != len(stream) {
				t.Errorf("%d deliveries noted, want %d", got, len(stream))
			}
		})
	}
}

func TestVerifyFindsDamageAndReprocessingMendsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 8)
	stream := r.stream()
	r.Send(stream[:len(stream)/3])
	r.Settle()
	stale := r.latest(names.Table)
	r.Send(stream[len(stream)/3:])
	r.mustBeRight()

	rows, contribution, subscription := r.latest(names.Table), anyKey(r.latest(names.Contributions)), anyKey(r.latest(names.Subscriptions))
	want := map[string]string{contribution: "differs", "stripe/in_stray": "no event accounts", subscription: "cannot be decoded"}
	for key, row := range stale {
		old, _ := ledger.DecodeRow(key, row)
		if now, _ := ledger.DecodeRow(key, rows[key]); key != subscription && key != contribution && old.Lacks(now) != "" {
			r.produce(names.Table, key, row) // as a frozen processor might
			want[key] = "lacks event"
			break
		}
	}
	r.produce(names.Table, subscription, []byte("garbage"))
	r.produce(names.Contributions, contribution, []byte(`{"amount":1}`))
	r.produce(names.Contributions, "stripe/in_stray", []byte(`{"subscription_id":"sub_none"}`))
	verified := r.verify()
	if verified.Count != 4 {
		t.Errorf("want 4 differences: %+v", verified)
	}
	for _, d := range verified.Differences {
		if want[d.Key] == "" || !strings.Contains(d.Problem, want[d.Key]) {
			t.Errorf("%+v, want %q", d, want[d.Key])
		}
	}
	if result := r.reprocess(""); result.Withdrawn != 1 {
		t.Errorf("%+v, want one withdrawn", result)
	}
	r.mustBeRight()
}

func TestVerifyUnderTrafficFindsOnlyRealDamage(t *testing.T) {
	t.Parallel()
	r := newRig(t, 20)
	r.produce(names.Subscriptions, "stripe/sub_stray", []byte(`{}`))
	sent := make(chan error, 1)
	go func() {
		_, err := sim.Sender{URL: r.IngestURL(), Connections: 1, OnAck: func(sim.Delivery, time.Duration) { time.Sleep(2 * time.Millisecond) }}.Send(t.Context(), r.stream())
		sent <- err
	}()
	for done := false; !done; {
		done = len(sent) > 0
		if verified := r.verify(); verified.Count != 1 || verified.Differences[0].Key != "stripe/sub_stray" {
			t.Fatalf("%+v", verified)
		}
	}
	if err := <-sent; err != nil {
		t.Fatal(err)
	}
}

func TestVerifyReportsAnEventIDUnderTwoSubscriptions(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	for _, gift := range r.world.Gifts {
		event := topics.Event{Provider: "stripe", Object: gift.ID, Delivery: topics.NewDelivery("evt_shared", ledger.Webhook), Live: true, Body: gift.Events()[0].Body()}
		if err := r.Cluster().Append(t.Context(), event); err != nil {
			t.Fatal(err)
		}
	}
	if verified := r.verify(); verified.Count != 1 || verified.Differences[0].Key != "stripe/evt_shared" {
		t.Fatalf("%+v", verified)
	}
}
