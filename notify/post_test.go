package notify_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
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

func refuse(kind ledger.NoticeType) func(ledger.Notice) int {
	return func(n ledger.Notice) int {
		if n.Type == kind {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	}
}

func TestARefusedNoticeBlocksNoOtherAndKeepsItsID(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), at(time.Now())
	w.Tell(sim.Stripe, signUp)
	r.answerWith(refuse(ledger.NoticeActivated))
	p := testkit.StartFor(t, w, r.to)
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)
	r.expect(t, ledger.NoticePaid)
	failed := list(t, p, "?status=failed")
	if len(failed) != 1 || !strings.Contains(string(failed[0].Reason), "500") || failed[0].Attempts == 1 && failed[0].NextAttemptAt-failed[0].UpdatedAt > 10_000 {
		t.Fatalf("failed: %+v", failed)
	}

	p.Stop()
	r.answerWith(nil)
	p = p.Restart()
	testkit.Eventually(t, "the retry has gone out", func() bool { return len(list(t, p, "?status=sent")) == 2 })
	r.expect(t, ledger.NoticePaid, ledger.NoticeActivated)
	if _, taken := r.got(); taken[1].ID != failed[0].ID || len(published(t, p)) != 2 {
		t.Errorf("the retry is %s and was %s; the topic holds %v", taken[1].ID, failed[0].ID, published(t, p))
	}
}

func TestARetryIsDroppedOnceItIsNoLongerTrue(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	r.answerWith(refuse(ledger.NoticeFailed))
	w, failure, retry := failingRenewal(sim.Stripe, time.Now())
	p := testkit.StartFor(t, w, r.to)
	p.Send(failure)
	finish(t, p)
	p.Send(retry)
	finish(t, p)
	r.answerWith(nil)
	testkit.Eventually(t, "nothing is left to retry", func() bool { return len(list(t, p, "?status=failed")) == 0 })
	r.expect(t, ledger.NoticePaid)
	if dropped := list(t, p, "?status=suppressed"); len(dropped) != 1 || dropped[0].Attempts == 0 {
		t.Errorf("suppressed: %+v", dropped)
	}
}

func TestAHangingEndpointDelaysNothingElse(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), sim.New(sim.Config{Gifts: 40, SignUps: time.Hour, Interval: sim.Yearly})
	hang := make(chan struct{})
	release := sync.OnceFunc(func() { close(hang) })
	defer release()
	r.answerWith(func(ledger.Notice) int { <-hang; return http.StatusOK })
	p := testkit.StartFor(t, w, r.to)
	p.Send(sim.InOrder(w.Events()))
	p.Judge(sim.Judge{World: w})
	testkit.Eventually(t, "the topic has every notice", func() bool { return len(published(t, p)) == 80 })
	testkit.Eventually(t, "every connection is in use", func() bool { tried, _ := r.got(); return len(tried) == p.Settings.NotifyConnections })

	// A stop lets the POSTs in flight finish, so that none is repeated.
	time.AfterFunc(200*time.Millisecond, release)
	p = p.Restart()
	finish(t, p)
	if tried, _ := r.got(); len(tried) != 80 || len(published(t, p)) != 80 {
		t.Errorf("%d POSTs and %d records, for 80 notices", len(tried), len(published(t, p)))
	}
}

func TestOneGiftsNoticesComeInOrder(t *testing.T) {
	t.Parallel()
	r, w := newReceiver(t), sim.New(sim.Config{Gifts: 20, SignUps: time.Hour})
	p := testkit.StartFor(t, w, r.to, delay(time.Hour))
	p.Send(sim.Chaos{Shuffle: true}.Schedule(w.Events()))
	p = p.Restart(delay(0))
	finish(t, p)
	last := map[string]ledger.Time{}
	_, taken := r.got()
	for _, n := range taken {
		if n.OccurredAt < last[n.Subscription.ID] {
			t.Fatalf("%s came after a later notice", n.ID)
		}
		last[n.Subscription.ID] = n.OccurredAt
	}
	if len(last) != 20 {
		t.Errorf("%d gifts had notices", len(last))
	}
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func TestNoRedirectIsFollowedAndNoCredentialIsShown(t *testing.T) {
	t.Parallel()
	elsewhere, w := newReceiver(t), at(time.Now())
	w.Tell(sim.Stripe, signUp)
	var requests atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "crm" || password != "hush-1" || r.RequestURI != "/hush-2?key=hush-3" {
			t.Errorf("%s:%s asked for %s", user, password, r.RequestURI)
		}
		if requests.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, elsewhere.URL+"/hush-4", http.StatusTemporaryRedirect)
	}))
	t.Cleanup(endpoint.Close)
	var log lockedBuffer
	p := testkit.StartFor(t, w, elsewhere.to, func(s *app.Settings) {
		s.NotifyURL = strings.Replace(endpoint.URL, "//", "//crm:hush-1@", 1) + "/hush-2?key=hush-3"
		s.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	p.Send(sim.InOrder(w.Events()))
	finish(t, p)
	failed := fmt.Sprint(list(t, p, "?status=failed"))
	_, metrics := p.Do(http.MethodGet, "/metrics", nil)
	p.Stop()
	elsewhere.expect(t)
	shown := failed + string(metrics) + log.text.String()
	for _, want := range []string{"no answer", "follows no redirect", "did not take a notice", "pledger_notices_failed 2"} {
		if !strings.Contains(shown, want) {
			t.Errorf("nothing says %q", want)
		}
	}
	if strings.Contains(shown, "hush") {
		t.Errorf("a credential shows in %s\n%s", failed, &log.text)
	}
}
