package notify_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
)

const childSettings = "NOTIFY_TEST_SETTINGS"

// TestMain doubles as a notifier process, which runs until its input closes.
func TestMain(m *testing.M) {
	if os.Getenv(childSettings) == "" {
		os.Exit(m.Run())
	}
	var s app.Settings
	if err := json.Unmarshal([]byte(os.Getenv(childSettings)), &s); err != nil {
		log.Fatal(err)
	}
	service, err := app.Listen(s)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }()
	if err := service.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// withoutNotifier opens the broker to other processes, and leaves notices to them.
func withoutNotifier(t *testing.T) func(*app.Settings) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return func(s *app.Settings) {
		s.Roles, s.KafkaAddr = []string{"ingest", "processor", "views"}, listener.Addr().String()
	}
}

type process struct{ stop, kill func() }

func startNotifier(t *testing.T, p *testkit.Pledger) process {
	s := p.Settings
	s.Roles, s.Brokers, s.KafkaAddr = []string{"notifier"}, []string{s.KafkaAddr}, ""
	s.DataDir, s.SessionTimeout, s.Log = t.TempDir(), 3*time.Second, nil
	settings, err := json.Marshal(s) //nolint:staticcheck // Rules, which holds a function, is nil
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), childSettings+"="+string(settings)), t.Output()
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() { _ = input.Close(); _ = command.Wait() })
	t.Cleanup(stop)
	return process{stop: stop, kill: func() { _ = command.Process.Kill(); stop() }}
}

// judge fails the test unless a receiver that ignores repeated IDs acted once
// on each fact that holds, and at most once on each that was overtaken. It
// returns how many repeats there were.
func judge(t *testing.T, w *sim.World, taken []ledger.Notice) (repeats int) {
	t.Helper()
	acted, least, most, seen := map[string]int{}, map[string]int{}, map[string]int{}, map[string]bool{}
	for _, n := range taken {
		if seen[n.ID] {
			repeats++
			continue
		}
		seen[n.ID] = true
		acted[fmt.Sprint(n.Subscription.ID, " ", n.Type)]++
	}
	for _, g := range w.Gifts {
		for _, f := range g.Facts(time.Time{}) {
			if most[g.ID+" "+f.Type]++; f.Holds {
				least[g.ID+" "+f.Type]++
			}
		}
	}
	for _, counts := range []map[string]int{acted, least} {
		for key := range counts {
			if acted[key] < least[key] || acted[key] > most[key] {
				t.Errorf("%s: acted %d times, want %d to %d", key, acted[key], least[key], most[key])
			}
		}
	}
	return repeats
}

func eventfulWorld(seed uint64) *sim.World {
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	return sim.New(sim.Config{Seed: seed, Providers: sim.Providers, Gifts: 45, Eventful: 5, Replayed: 0.1, Start: start, End: start.AddDate(0, 6, 0)})
}

func command(t *testing.T, p *testkit.Pledger, path string) {
	t.Helper()
	if _, answer := p.Do(http.MethodPost, path, nil); !bytes.Contains(answer, []byte(`"result"`)) {
		t.Fatalf("%s: %s", path, answer)
	}
}

func TestWithoutACrashNoIDRepeats(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), eventfulWorld(1)
	deliveries := sim.Chaos{Seed: 1, Twice: 0.3, Shuffle: true}.Schedule(w.Events())
	p := testkit.StartFor(t, w, r.to, delay(time.Hour))
	p.Send(deliveries)
	p = p.Restart(delay(0))
	testkit.Eventually(t, "notices are going out", func() bool { tried, _ := r.got(); return len(tried) > 0 })
	p = p.Restart()
	finish(t, p)
	command(t, p, "/v1/reprocess")
	p.Send(deliveries)
	finish(t, p)
	_, taken := r.got()
	if repeats, ids := judge(t, w, taken), published(t, p); repeats > 0 || len(ids) != len(taken) {
		t.Errorf("%d repeats; the topic has %d records for %d notices", repeats, len(ids), len(taken))
	}
}

func TestTwoNotifiersThroughAKillAndAHandover(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), eventfulWorld(2)
	p := testkit.StartFor(t, w, r.to, withoutNotifier(t))
	p.Send(sim.Chaos{Seed: 2, Twice: 0.3, Shuffle: true}.Schedule(w.Events()))

	// The owner dies with notices that the endpoint has acted on and not yet answered.
	var posts atomic.Int32
	killed := make(chan struct{})
	r.answerWith(func(ledger.Notice) int {
		if posts.Add(1) > 40 {
			<-killed
		}
		return http.StatusOK
	})
	first := startNotifier(t, p)
	testkit.Eventually(t, "the first is sending", func() bool { return posts.Load() > 40 })
	second := startNotifier(t, p)
	first.kill()
	close(killed)
	startNotifier(t, p)
	before := posts.Load()
	testkit.Eventually(t, "another has taken over", func() bool { return posts.Load() > before })
	second.stop()
	finish(t, p)
	if _, taken := r.got(); judge(t, w, taken) == 0 {
		t.Error("the kill repeated nothing, so it came at a harmless moment")
	}
}

func TestAProcessThatIsNotTheOwnerListsAndRetries(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), at(time.Now())
	w.Tell(sim.Stripe, signUp)
	r.answerWith(refuse(ledger.NoticePaid))
	p := testkit.StartFor(t, w, r.to, withoutNotifier(t), func(s *app.Settings) { s.APIToken, s.ReadToken = "all", "read" })
	startNotifier(t, p)
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)
	failed := func() ledger.NoticeReport { return list(t, p, "?status=failed")[0] }
	// Left alone, six attempts would take four minutes.
	for attempts := failed().Attempts; attempts < 6; attempts = failed().Attempts {
		if _, answer := p.Do(http.MethodPost, "/v1/notices/retry?id="+[]string{"", failed().ID}[attempts%2], nil); string(answer) != `{"retried":1}` {
			t.Fatalf("retry: %s", answer)
		}
		testkit.Eventually(t, "it was tried again", func() bool { return failed().Attempts > attempts })
	}

	sent := list(t, p, "?status=sent")[0]
	if status, _ := p.Do(http.MethodPost, "/v1/notices/retry?id="+sent.ID, nil); status != http.StatusNotFound {
		t.Errorf("retrying a sent notice: %d", status)
	}
	p.Settings.APIToken = "read"
	if status, _ := p.Do(http.MethodPost, "/v1/notices/retry", nil); status != http.StatusForbidden {
		t.Errorf("retrying with the read token: %d", status)
	}
	tried, _ := r.got()
	if welcomes := slices.DeleteFunc(tried, func(n ledger.Notice) bool { return n.ID != sent.ID }); len(welcomes) != 1 {
		t.Errorf("the sent notice came %d times", len(welcomes))
	}
}

func TestAFirstReconciliationAnnouncesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	end := time.Now().Add(-time.Minute).Truncate(time.Second)
	from := end.Add(-5 * 24 * time.Hour)
	r, w := newReceiver(t), sim.New(sim.Config{Seed: 7, Providers: sim.Providers, Gifts: 60, Eventful: 5, Start: end.AddDate(0, -4, 0), End: end})
	p := testkit.StartFor(t, w, r.to)
	// Webhooks stopped long before notices began, so much has changed unseen.
	p = p.Restart(func(s *app.Settings) {
		s.NotifyFrom, s.ReconcileEvery, s.ReconcileRate = from.Format(time.RFC3339), 0, 1e6
		s.StripeAPIKey, s.StripeAPIURL = sim.StripeKey, p.Providers.StripeURL
		s.PaypalClientID, s.PaypalClientSecret = sim.PayPalClientID, sim.PayPalClientSecret
		s.RazorpayKeyID, s.RazorpayKeySecret, s.RazorpayAPIURL = sim.RazorpayKeyID, sim.RazorpayKeySecret, p.Providers.RazorpayURL
	}, delay(time.Hour))
	p.Send(sim.InOrder(w.Between(time.Time{}, end.AddDate(0, -2, 0))))
	command(t, p, "/v1/reconcile")
	p = p.Restart(delay(0))
	finish(t, p)
	// The webhooks come after all, and have nothing to add to a payment's thanks.
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)

	left := map[string]int{}
	for _, g := range w.Gifts {
		for _, f := range g.Facts(time.Time{}) {
			if !f.At.Before(from) {
				left[g.ID+" "+f.Type]++
			}
		}
	}
	_, taken := r.got()
	for _, n := range taken {
		// The facts are those that webhooks show, and only Razorpay's API links some of its failures.
		if n.Type != ledger.NoticeFailed || n.Subscription.Provider != "razorpay" || n.Contribution.DueAt < ledger.TimeOf(from.AddDate(0, 0, -7)) {
			left[fmt.Sprint(n.Subscription.ID, " ", n.Type)]--
		}
	}
	for key, n := range left {
		if n < 0 || n > 0 && strings.HasSuffix(key, string(ledger.NoticePaid)) {
			t.Errorf("%s: %+d notices beside the new facts", key, -n)
		}
	}
	if len(taken) == 0 {
		t.Error("nothing was new")
	}
}
