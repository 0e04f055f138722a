package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// serve returns a client of a server that gives the answers in turn, and the last for ever.
func serve(t *testing.T, config APIConfig, answers ...http.HandlerFunc) *Client {
	var c *Client
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answers[min(c.Calls(), len(answers))-1](w, r) }))
	t.Cleanup(server.Close)
	if config.URL, config.Backoff = server.URL+"/v1/", time.Microsecond; config.Rate == 0 {
		config.Rate = 1e6
	}
	c = NewClient(config)
	return c
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

var fine = answer(200, `{"id":"x"}`)

func TestWhatIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		first http.HandlerFunc
		calls int
	}{
		"429":                  {answer(429, ""), 2},
		"502":                  {answer(502, "<html>"), 2},
		"a lock":               {answer(409, "{}"), 2},
		"a dropped connection": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 2},
		"a cut-off body":       {answer(200, `{"id"`, "Content-Length", "100"), 2},
		"told to":              {answer(400, "{}", "Stripe-Should-Retry", "true"), 2},
		"told not to":          {answer(500, "{}", "Stripe-Should-Retry", "false"), 1},
		"a wait of an hour":    {answer(429, "{}", "Retry-After", "3600"), 1},
		"400":                  {answer(400, "{}"), 1},
		"a redirect":           {answer(307, "", "Location", "/other"), 1},
		"an array":             {answer(200, "[]"), 1},
		"endless nesting":      {answer(200, `{"a":`+strings.Repeat("[", 1<<20)), 1},
		"a huge body":          {answer(200, `{"a":"`+strings.Repeat("a", maxReplyBytes)+`"}`), 1},
	} {
		c := serve(t, APIConfig{}, test.first, fine)
		if _, err := c.Do(t.Context(), Request{Path: "/v1/things"}); c.Calls() != test.calls || (err == nil) != (test.calls == 2) {
			t.Errorf("%s: %d calls, and %v", name, c.Calls(), err)
		}
	}
	c := serve(t, APIConfig{}, answer(503, `{"error":{"type":"api_error","message":"private"}}`))
	_, err := c.Do(t.Context(), Request{Path: "/v1/things"})
	if c.Calls() != maxAttempts || !strings.Contains(err.Error(), "/v1/things answered 503 Service Unavailable (api_error)") || strings.Contains(err.Error(), "private") {
		t.Errorf("an outage: %d calls, and %v", c.Calls(), err)
	}
}

func TestRetryAfterAndThePaceAreKept(t *testing.T) {
	started := time.Now()
	if _, err := serve(t, APIConfig{}, answer(429, "", "Retry-After", "0.2"), fine).Do(t.Context(), Request{}); err != nil || time.Since(started) < 200*time.Millisecond {
		t.Errorf("retried after %s: %v", time.Since(started), err)
	}
	c, started := serve(t, APIConfig{Rate: 100}, fine), time.Now()
	for range fetchers + 11 {
		_, _ = c.Do(t.Context(), Request{})
	}
	if time.Since(started) < 100*time.Millisecond {
		t.Errorf("%d calls took only %s", c.Calls(), time.Since(started))
	}

	ctx, cancel := context.WithCancel(t.Context())
	c = serve(t, APIConfig{}, func(w http.ResponseWriter, r *http.Request) { answer(429, "", "Retry-After", "100")(w, r); cancel() })
	if _, err := c.Do(ctx, Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a wait outlived its context: %v", err)
	}
}

func TestAReadIsDatedBeforeItsRequestByBothClocks(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		var arrived time.Time
		c := serve(t, APIConfig{}, func(w http.ResponseWriter, r *http.Request) {
			arrived = time.Now()
			answer(200, "{}", "Date", arrived.Add(skew).UTC().Format(http.TimeFormat))(w, r)
		})
		reply, err := c.Do(t.Context(), Request{})
		latest := arrived.Add(min(skew, 0))
		if err != nil || reply.Asked.After(latest) || latest.Sub(reply.Asked) > time.Minute || c.Now().Sub(latest).Abs() > time.Minute {
			t.Errorf("with a skew of %s, a request that arrived at %s is dated %s: %v", skew, latest, reply.Asked, err)
		}
	}
}

func TestAnIDStaysOnePathSegment(t *testing.T) {
	var got string
	c := serve(t, APIConfig{}, func(w http.ResponseWriter, r *http.Request) { got = r.RequestURI; fine(w, r) })
	if _, _ = c.Do(t.Context(), Request{Path: PathTo("/v1/things", "../a?b#c")}); got != "/v1/things/%2E%2E%2Fa%3Fb%23c" {
		t.Error(got)
	}
}
