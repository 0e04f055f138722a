package ingest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pledger/provider"
	"pledger/provider/stripe"
	"pledger/topics"
	"pledger/web"
)

type appendFunc func(context.Context, ...topics.Event) error

func (f appendFunc) Append(ctx context.Context, events ...topics.Event) error {
	return f(ctx, events...)
}

// verdict is a verifier that takes its answer from the request.
type verdict struct{}

func (verdict) Verify(_ context.Context, header http.Header, _ []byte) error {
	return map[string]error{"forged": errors.New("wrong signature"), "unknown": provider.ErrUnavailable}[header.Get("Verdict")]
}

func serve(ledger appendFunc, log io.Writer) http.Handler {
	engine := web.NewEngine(func() bool { return true })
	Register(engine, ledger, []Endpoint{{Reader: stripe.Reader{}, Verifier: verdict{}, TestMode: true}}, prometheus.NewRegistry(), slog.New(slog.NewTextHandler(log, nil)))
	return engine
}

func post(handler http.Handler, path, verdict string, body io.Reader) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodPost, path, body), httptest.NewRecorder()
	request.Header.Set("Verdict", verdict)
	handler.ServeHTTP(answer, request)
	return answer
}

func padded(size int) string {
	const event = `{"id":"evt_1","email":"donor@example.org"}`
	return event + strings.Repeat(" ", size-len(event))
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		path, verdict, body string
		status              int
	}{
		"unknown type":      {"stripe", "", padded(100), 200},
		"a small one, just": {"stripe", "", padded(smallBody), 200},
		"a large one, just": {"stripe", "", padded(smallBody + 1), 200},
		"at the limit":      {"stripe", "", padded(topics.MaxBodyBytes), 200},
		"over the limit":    {"stripe", "", padded(topics.MaxBodyBytes + 1), 413},
		"forged":            {"stripe", "forged", padded(100), 401},
		"forged and bad":    {"stripe", "forged", "[", 401},
		"cannot be checked": {"stripe", "unknown", padded(100), 503},
		"empty":             {"stripe", "", "", 400},
		"no object":         {"stripe", "", `["evt_1"]`, 400},
		"no ID":             {"stripe", "", `{"email":"donor@example.org"}`, 400},
		"not configured":    {"paypal", "", padded(100), 404},
	} {
		for _, chunked := range []bool{false, true} {
			var stored []topics.Event
			var log bytes.Buffer
			handler := serve(func(_ context.Context, events ...topics.Event) error {
				events[0].Body, events[0].EventID = bytes.Clone(events[0].Body), strings.Clone(events[0].EventID)
				stored = append(stored, events...)
				return nil
			}, &log)
			var body io.Reader = strings.NewReader(c.body)
			if chunked {
				body = io.MultiReader(body)
			}
			answer := post(handler, "/webhooks/"+c.path, c.verdict, body)
			switch text := answer.Body.String(); {
			case answer.Code != c.status:
				t.Errorf("%s: %d %s, want %d", name, answer.Code, text, c.status)
			case c.status != 200 && (len(stored) > 0 || !strings.HasPrefix(text, `{"error":{"code":"`)):
				t.Errorf("%s: stored %d and answered %s", name, len(stored), text)
			case c.status == 200 && (text != `{"received":true}` || len(stored) != 1 || string(stored[0].Body) != c.body || stored[0].EventID != "evt_1" || stored[0].Live):
				t.Errorf("%s: answered %s and stored %d events, or the wrong one", name, text, len(stored))
			case strings.Contains(log.String(), "donor@"):
				t.Errorf("%s: the log has a donor's address: %s", name, &log)
			}
		}
	}
}

func TestAStalledBrokerGivesBoundedWorkAnd503InTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := serve(func(ctx context.Context, _ ...topics.Event) error { <-ctx.Done(); return ctx.Err() }, io.Discard)
		var senders sync.WaitGroup
		answers := make(chan time.Duration, 2*maxWaiting)
		for range cap(answers) {
			senders.Go(func() {
				started := time.Now()
				if answer := post(handler, "/webhooks/stripe", "", strings.NewReader(padded(100))); answer.Code != 503 {
					t.Errorf("answered %d", answer.Code)
				}
				answers <- time.Since(started)
			})
		}
		synctest.Wait()
		if len(answers) != maxWaiting {
			t.Errorf("%d were refused at once, want %d", len(answers), maxWaiting)
		}
		senders.Wait()
		for range cap(answers) {
			if took := <-answers; took >= 4*time.Second {
				t.Fatalf("an answer took %s", took)
			}
		}
	})
}

func TestSlowLargeBodiesDoNotKeepOrdinaryOnesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := serve(func(context.Context, ...topics.Event) error { return nil }, io.Discard)
		never, hangUp := io.Pipe()
		defer hangUp.Close()
		for range largeSlots {
			go post(handler, "/webhooks/stripe", "", io.MultiReader(strings.NewReader(padded(2*smallBody)), never))
		}
		synctest.Wait()
		for size, want := range map[int]int{4000: 200, 2 * smallBody: 503} {
			if answer := post(handler, "/webhooks/stripe", "", strings.NewReader(padded(size))); answer.Code != want {
				t.Errorf("%d bytes: %d, want %d", size, answer.Code, want)
			}
		}
	})
}
