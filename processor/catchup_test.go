package processor_test

import (
	"bytes"
	"net/http"
	"testing"

	"pledger/app"
	"pledger/ledger"
	"pledger/processor"
	"pledger/topics"
)

// The backlog is long enough for several rounds, and goka must take over just
// where they end.
func TestCatchingUpHandsOverToTheCallbacks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 600, func(s *app.Settings) { s.Roles = []string{app.RoleIngest} })
	stream, readers := r.stream(), processor.CurrentRules(app.Readers()...).Readers
	backlog := make([]topics.Event, len(stream)-100)
	for i := range backlog {
		d := stream[i]
		name, body := string(d.Gift.Provider), d.Append(nil)
		identity, err := readers[name].Identify(http.Header{"X-Razorpay-Event-Id": {d.ID()}}, body)
		if err != nil {
			t.Fatal(err)
		}
		backlog[i] = topics.Event{Provider: name, Object: identity.Object, Delivery: topics.NewDelivery(d.ID(), ledger.Webhook), Live: true, Body: body}
	}
	if err := r.Cluster().Append(t.Context(), backlog...); err != nil {
		t.Fatal(err)
	}
	r.restart(func(s *app.Settings) { s.Roles = []string{app.RoleIngest, app.RoleProcessor, app.RoleViews} })
	r.Send(stream[len(backlog):])
	r.mustBeRight()
	if got := r.deliveries(); got != len(stream) {
		t.Errorf("%d deliveries noted, want %d", got, len(stream))
	}
	if _, metrics := r.Do(http.MethodGet, "/metrics", nil); bytes.Contains(metrics, []byte(`arrival="replay"`)) {
		t.Error("some deliveries were read twice")
	}
}
