package notify_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/views"
)

const secret = "whsec_bm90aWNlcyBvZiB0aGUgdGVzdCBzdWl0ZQ=="

// receiver is a CRM's endpoint. It fails the test on a bad signature.
type receiver struct {
	*httptest.Server

	mu sync.Mutex
	// answer, if set, gives the status for a notice.
	answer       func(ledger.Notice) int
	tried, taken []ledger.Notice
}

func newReceiver(t testing.TB) *receiver {
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var n ledger.Notice
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // its sender was killed
		}
		if err := verifier.Verify(body, request.Header); err != nil || json.Unmarshal(body, &n) != nil || n.ID != request.Header.Get("Webhook-Id") {
			t.Errorf("a bad notice (%v): %s", err, body)
		}
		r.mu.Lock()
		r.tried = append(r.tried, n)
		answer, status := r.answer, http.StatusNoContent
		r.mu.Unlock()
		if answer != nil {
			status = answer(n)
		}
		if status < 300 {
			r.mu.Lock()
			r.taken = append(r.taken, n)
			r.mu.Unlock()
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) answerWith(answer func(ledger.Notice) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *receiver) got() (tried, taken []ledger.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tried), slices.Clone(r.taken)
}

// expect fails the test unless the types taken so far are these, in this order.
func (r *receiver) expect(t *testing.T, want ...ledger.NoticeType) {
	t.Helper()
	var got []ledger.NoticeType
	_, taken := r.got()
	for _, n := range taken {
		got = append(got, n.Type)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the endpoint took %v, want %v", got, want)
	}
}

// to sends notices to the receiver at once, for facts of any age.
func (r *receiver) to(s *app.Settings) {
	s.NotifyURL, s.NotifySecret = r.URL, secret
	s.NotifyDelay, s.NotifyLateDelay, s.NotifyFrom, s.NotifyMaxAge = 0, 0, "2000-01-01", 100*365*24*time.Hour
}

func delay(d time.Duration) func(*app.Settings) {
	return func(s *app.Settings) { s.NotifyDelay, s.NotifyLateDelay = d, d }
}

func defaultFrom(s *app.Settings) { s.NotifyFrom = "" }

// list returns every page of the notices that a query picks.
func list(t testing.TB, p *testkit.Pledger, query string) (reports []ledger.NoticeReport) {
	t.Helper()
	for next := new(""); next != nil; {
		var page views.List[ledger.NoticeReport]
		p.Get("/v1/notices"+query+"&cursor="+*next, &page)
		reports, next = append(reports, page.Data...), page.Next
	}
	return reports
}

// finish waits until no notice is waiting, so that what has not been tried never will be.
func finish(t testing.TB, p *testkit.Pledger) {
	t.Helper()
	p.Settle()
	testkit.Eventually(t, "no notice is waiting", func() bool {
		time.Sleep(20 * time.Millisecond)
		return len(list(t, p, "?status=waiting")) == 0
	})
}

// reasons returns why the notices of a status have it, by type.
func reasons(t *testing.T, p *testkit.Pledger, status string) map[ledger.NoticeType]string {
	t.Helper()
	found := map[ledger.NoticeType]string{}
	for _, r := range list(t, p, "?status="+status) {
		found[r.Type] = string(r.Reason)
	}
	return found
}

// published returns the keys of the notices topic's records.
func published(t *testing.T, p *testkit.Pledger) (ids []string) {
	t.Helper()
	err := p.Cluster().Scan(t.Context(), p.Cluster().Notices, func(r *kgo.Record) error {
		var n ledger.Notice
		ids = append(ids, string(r.Key))
		if err := json.Unmarshal(r.Value, &n); err != nil || n.ID != string(r.Key) {
			t.Errorf("record %s holds %s", r.Key, r.Value)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return ids
}

func signUp(s *sim.Story) { s.SignUp(); s.Pay() }

// at returns an empty world whose stories begin at a time.
func at(start time.Time) *sim.World { return sim.New(sim.Config{Start: start.Truncate(time.Second)}) }

// failingRenewal returns the events of a renewal that fails at about a time,
// and those of its successful retry a minute later.
func failingRenewal(p sim.Provider, when time.Time) (w *sim.World, failure, retry []sim.Delivery) {
	story := func(s *sim.Story) { signUp(s); s.Renew(); s.Fail(time.Minute); s.Wait(time.Minute); s.Pay() }
	// The first telling finds out how long after the sign-up the retry comes.
	w = at(when)
	events := w.Tell(p, story).Events()
	w = at(when.Add(-events[len(events)-1].At().Sub(when)))
	events = w.Tell(p, story).Events()
	failed := events[len(events)-1].At().Add(-30 * time.Second)
	return w, sim.InOrder(w.Between(failed.Add(-7*24*time.Hour), failed)), sim.InOrder(w.Between(failed, time.Time{}))
}
