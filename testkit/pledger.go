// Package testkit runs a whole pledger inside a test. Its sub-packages simulate
// the providers.
package testkit

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"pledger/app"
	"pledger/testkit/sim"
)

// Patience bounds every wait. It is long because it only ends a test that has failed.
const Patience = 90 * time.Second

// Pledger is a running service on the embedded broker and free loopback ports.
type Pledger struct {
	*app.Service
	// Settings are those that it started with.
	Settings app.Settings
	// Stop drains and stops it. The test's end does so too.
	Stop func()
	// Providers are the simulated APIs, if StartFor started it.
	Providers *sim.Server

	t testing.TB
}

// The webhook secrets that Start sets.
const (
	StripeSecret   = sim.StripeSecret
	RazorpaySecret = sim.RazorpaySecret
)

// Start starts a service in a new folder and waits until it is ready.
func Start(t testing.TB, change ...func(*app.Settings)) *Pledger {
	t.Helper()
	s := app.Defaults()
	s.DataDir, s.IngestAddr, s.ViewsAddr = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	s.StripeWebhookSecret, s.RazorpayWebhookSecret = []string{StripeSecret}, []string{RazorpaySecret}
	s.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return start(t, s, change)
}

// Restart stops the service and starts another on its folder, on other ports.
func (p *Pledger) Restart(change ...func(*app.Settings)) *Pledger {
	p.t.Helper()
	p.Stop()
	next := start(p.t, p.Settings, change)
	next.Providers = p.Providers
	return next
}

func start(t testing.TB, settings app.Settings, changes []func(*app.Settings)) *Pledger {
	t.Helper()
	for _, change := range changes {
		change(&settings)
	}
	service, err := app.Listen(settings)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- service.Run(ctx) }()
	p := &Pledger{Service: service, Settings: settings, t: t, Stop: sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections() // a server waits for those that have never been used
		cancel()
		if err := <-done; err != nil {
			t.Errorf("the service failed: %v", err)
		}
	})}
	t.Cleanup(p.Stop)
	Eventually(t, "the service is ready", func() bool { return service.Ready() || len(done) > 0 })
	if len(done) > 0 {
		p.Stop()
		t.FailNow()
	}
	return p
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Do makes a request of the views port, with the API token if there is one.
func (p *Pledger) Do(method, path string, body io.Reader) (status int, answer []byte) {
	p.t.Helper()
	request, err := http.NewRequest(method, p.ViewsURL()+path, body)
	if err != nil {
		p.t.Fatal(err)
	}
	if p.Settings.APIToken != "" {
		request.Header.Set("Authorization", "Bearer "+p.Settings.APIToken)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		p.t.Fatal(err)
	}
	return response.StatusCode, answer
}

// Get decodes the answer to a GET that must succeed.
func (p *Pledger) Get(path string, into any) {
	p.t.Helper()
	status, answer := p.Do(http.MethodGet, path, nil)
	if status != http.StatusOK {
		p.t.Fatalf("GET %s: %d %s", path, status, answer)
	}
	if err := json.Unmarshal(answer, into); err != nil {
		p.t.Fatalf("GET %s: %v", path, err)
	}
}

// Settle waits until everything acknowledged so far shows in the API.
func (p *Pledger) Settle() {
	p.t.Helper()
	Eventually(p.t, "the ledger has settled", func() bool {
		var status struct{ Settled bool }
		_, answer := p.Do(http.MethodGet, "/v1/status", nil)
		return json.Unmarshal(answer, &status) == nil && status.Settled
	})
}
