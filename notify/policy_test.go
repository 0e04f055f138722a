package notify_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
)

func TestANoticeWaitsForItsDelayThroughARestart(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), at(time.Now())
	g := w.Tell(sim.Stripe, signUp)
	p := testkit.StartFor(t, w, r.to, delay(time.Hour))
	p.Send(sim.InOrder(w.Events()))
	p.Settle()
	waiting := list(t, p, "?status=waiting")
	if len(waiting) != 2 || waiting[0].NextAttemptAt-waiting[0].UpdatedAt != 3600_000 || !strings.Contains(string(waiting[0].Reason), "--notify-delay") {
		t.Fatalf("waiting: %+v", waiting)
	}

	const shorter = time.Second
	r.answerWith(func(n ledger.Notice) int {
		if early := time.Until(waiting[0].UpdatedAt.Std().Add(shorter)); early > 0 {
			t.Errorf("%s came %s early", n.Type, early)
		}
		return http.StatusOK
	})
	p = p.Restart(delay(shorter))
	finish(t, p)
	r.expect(t, ledger.NoticeActivated, ledger.NoticePaid)
	_, taken := r.got()
	welcome, paid := taken[0], taken[1]
	if welcome.ID != waiting[0].ID || welcome.Subscription.ID != g.ID || welcome.Contribution != nil || paid.Contribution.Amount != 2500 || paid.OccurredAt != paid.Contribution.PaidAt {
		t.Errorf("the notices are %+v", taken)
	}
	if ids := published(t, p); len(ids) != 2 {
		t.Errorf("the topic holds %v", ids)
	}
}

func TestAFailureThatItsRetryOvertakesIsNeverAnnounced(t *testing.T) {
	for _, provider := range []sim.Provider{sim.Stripe, sim.PayPal} { // Razorpay links a failed payment to its gift only later
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			w, failure, retry := failingRenewal(provider, time.Now())
			p := testkit.StartFor(t, w, r.to, delay(time.Hour))
			p.Send(failure)
			p.Settle()
			if _, held := reasons(t, p, "waiting")[ledger.NoticeFailed]; !held {
				t.Fatal("the failure earned no notice")
			}
			p.Send(retry)
			p = p.Restart(delay(0))
			finish(t, p)
			r.expect(t, ledger.NoticePaid)
			if reason := reasons(t, p, "suppressed")[ledger.NoticeFailed]; !strings.Contains(reason, "succeeded since") {
				t.Errorf("it was suppressed because %q", reason)
			}
		})
	}
}

func TestNothingGoesOutWhileTheProcessorIsBehind(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	w, failure, retry := failingRenewal(sim.Stripe, time.Now())
	roles := func(names ...string) func(*app.Settings) { return func(s *app.Settings) { s.Roles = names } }
	p := testkit.StartFor(t, w, r.to, roles("ingest", "processor", "views"))
	p.Send(failure)
	p.Settle()
	p = p.Restart(roles("ingest"))
	p.Send(retry)

	p = p.Restart(roles("ingest", "views", "notifier"))
	testkit.Eventually(t, "the notifier holds the failure", func() bool {
		_, metrics := p.Do(http.MethodGet, "/metrics", nil)
		return bytes.Contains(metrics, []byte("pledger_notices_waiting_gifts 1"))
	})
	time.Sleep(500 * time.Millisecond) // ample for a notifier that does not wait
	p = p.Restart(roles("ingest", "processor", "views", "notifier"))
	finish(t, p)
	r.expect(t, ledger.NoticePaid)
}

func TestOnlyLateBadNewsWaitsForTheLateDelay(t *testing.T) {
	for name, age := range map[string]time.Duration{"prompt": 50 * time.Minute, "late": 70 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			w, failure, _ := failingRenewal(sim.Stripe, time.Now().Add(-age))
			good := at(time.Now().Add(-age)).Tell(sim.Razorpay, signUp)
			p := testkit.StartFor(t, w, r.to, func(s *app.Settings) { s.NotifyLateDelay = 24 * time.Hour })
			p.Send(append(failure, sim.InOrder(good.Events())...))
			want := map[string]int{"prompt": 3, "late": 2}[name]
			p.Settle()
			testkit.Eventually(t, "the notices that are due were sent", func() bool { return len(list(t, p, "?status=sent")) == want })
			if waiting := list(t, p, "?status=waiting"); len(waiting) != 3-want ||
				name == "late" && (waiting[0].Type != ledger.NoticeFailed || waiting[0].NextAttemptAt-waiting[0].UpdatedAt != 24*3600_000) {
				t.Errorf("waiting: %+v", waiting)
			}
		})
	}
}

func TestWhatIsSuppressed(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour).Truncate(time.Second)
	from := func(t time.Time) func(*app.Settings) {
		return func(s *app.Settings) { s.NotifyFrom = t.Format(time.RFC3339) }
	}
	for name, c := range map[string]struct {
		world  sim.Config
		change func(*app.Settings)
		reason string // "" if they are sent
	}{
		"before the ledger":    {change: defaultFrom, reason: "--notify-from"},
		"before from":          {change: from(hourAgo.Add(time.Second)), reason: "--notify-from"},
		"at from":              {change: from(hourAgo)},
		"too old":              {change: func(s *app.Settings) { s.NotifyMaxAge = 59 * time.Minute }, reason: "--notify-max-age"},
		"young enough":         {change: func(s *app.Settings) { s.NotifyMaxAge = 65 * time.Minute }},
		"test data":            {world: sim.Config{TestMode: []sim.Provider{sim.Stripe}}, change: func(s *app.Settings) { s.TestMode = []string{"paypal"} }, reason: "--test-mode"},
		"a sandbox's own data": {world: sim.Config{TestMode: []sim.Provider{sim.Stripe}}, change: func(*app.Settings) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.world.Start = hourAgo
			r, w := newReceiver(t), sim.New(c.world)
			w.Tell(sim.Stripe, signUp)
			p := testkit.StartFor(t, w, r.to, c.change)
			p.Send(sim.InOrder(w.Events()))
			finish(t, p)
			tried, _ := r.got()
			want, reason := 0, reasons(t, p, "suppressed")[ledger.NoticePaid]
			if c.reason == "" {
				want = 2
			}
			if len(tried) != want || len(published(t, p)) != want || !strings.Contains(reason, c.reason) {
				t.Errorf("%d were POSTed, want %d; suppressed because %q", len(tried), want, reason)
			}
		})
	}
}

func TestAddingAURLPostsNoBacklog(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), at(time.Now())
	issued, held, later := w.Tell(sim.Stripe, signUp), w.Tell(sim.Stripe, signUp), w.Tell(sim.Stripe, signUp)
	p := testkit.StartFor(t, w, r.to, func(s *app.Settings) { s.NotifyURL = "" })
	p.Send(sim.InOrder(issued.Events()))
	finish(t, p)
	p = p.Restart(delay(time.Hour))
	p.Send(sim.InOrder(held.Events()))

	p = p.Restart(r.to)
	p.Send(sim.InOrder(later.Events()))
	finish(t, p)
	tried, _ := r.got()
	if len(tried) != 2 || tried[0].Subscription.ID != later.ID || len(published(t, p)) != 6 {
		t.Errorf("POSTed %+v", tried)
	}
}

func TestANewLedgerAnnouncesNothingThatItImports(t *testing.T) {
	t.Parallel()
	// By the provider's clock, which is ahead, these facts come after the new ledger's creation.
	r, w := newReceiver(t), at(time.Now().Add(2*time.Minute))
	before, after := w.Tell(sim.Stripe, signUp), w.Tell(sim.Stripe, signUp)
	old := testkit.StartFor(t, w, r.to, defaultFrom)
	old.Send(sim.InOrder(before.Events()))
	finish(t, old)
	_, backup := old.Do(http.MethodGet, "/v1/export/events", nil)
	old.Stop()

	p := testkit.StartFor(t, w, r.to, defaultFrom)
	if _, answer := p.Do(http.MethodPost, "/v1/import", bytes.NewReader(backup)); !bytes.Contains(answer, []byte(`"result"`)) {
		t.Fatalf("import: %s", answer)
	}
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)
	if tried, _ := r.got(); len(tried) != 4 || tried[3].Subscription.ID != after.ID {
		t.Errorf("POSTed %+v", tried)
	}
}

func TestALateEarlierEventEarnsNoSecondWelcome(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), sim.New(sim.Config{Replayed: 1})
	w.Tell(sim.Razorpay, func(s *sim.Story) { signUp(s); s.Wait(time.Hour); s.Pause() })
	p := testkit.StartFor(t, w, r.to)
	// The events come latest first, so that each run's start keeps moving.
	for _, events := range [][]sim.Event{w.Between(time.Time{}, w.Config.Start.Add(30*time.Minute)), w.Events()} {
		for i := range events {
			p.Send(sim.InOrder(events[len(events)-1-i:][:1]))
			finish(t, p)
		}
		p = p.Restart()
	}
	finish(t, p)
	if _, taken := r.got(); len(taken) != 3 || taken[2].Type != ledger.NoticePaused {
		t.Errorf("took %+v", taken)
	}
}

func TestTheListPagesAndFilters(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), sim.New(sim.Config{Gifts: 4, SignUps: time.Hour, Interval: sim.Monthly})
	p := testkit.StartFor(t, w, r.to, func(s *app.Settings) { s.NotifyFrom = "2025-07" })
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)
	for query, want := range map[string]int{
		"": 4 * 13, "status=SENT": 4 * 6, "status=suppressed&type=contribution.paid": 4 * 6, "subscription=" + w.Gifts[1].ID: 13, "provider=paypal": 0,
	} {
		ids := map[string]bool{}
		for _, n := range list(t, p, "?limit=5&"+query) {
			if ids[n.ID] {
				t.Fatalf("%q lists %s twice", query, n.ID)
			}
			ids[n.ID] = true
		}
		if len(ids) != want {
			t.Errorf("%q lists %d, want %d", query, len(ids), want)
		}
	}
	for _, name := range []string{"status", "type", "cursor", "limit"} {
		if status, answer := p.Do(http.MethodGet, "/v1/notices?"+name+"=odd", nil); status != http.StatusBadRequest || !bytes.Contains(answer, []byte(name+" must")) {
			t.Errorf("a bad %s: %d %s", name, status, answer)
		}
	}
}
