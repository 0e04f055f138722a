package demo

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"pledger/app"
	"pledger/testkit/sim"
)

func TestTheDemoRepairsItsLossesAndLeavesNothingBehind(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	settings := app.Defaults()
	settings.IngestAddr, settings.ViewsAddr, settings.APIToken = "127.0.0.1:0", "127.0.0.1:0", "token"
	settings.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))

	const patience = 5 * time.Minute
	ctx, stop := context.WithTimeout(t.Context(), patience)
	now, done := time.Now().UTC().Truncate(time.Second), make(chan error, 1)
	printed, out := io.Pipe()
	go func() { done <- run(ctx, settings, out, now); out.Close() }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("%s is left behind", left[0].Name())
		}
	}()

	var text string
	for lines := bufio.NewScanner(printed); strings.Count(text, "Reconciled") < len(sim.Providers) && lines.Scan(); {
		text += lines.Text() + "\n"
	}
	go io.Copy(io.Discard, printed) //nolint:errcheck // it only keeps the demo from blocking
	links := regexp.MustCompile(`(http://[\d.:]+)(/[^\s']*)`).FindAllStringSubmatch(text, -1)
	if len(links) < 4 || strings.Count(text, "corrected") != len(sim.Providers) {
		t.Fatalf("want links, and corrections for each provider, in:\n%s", text)
	}
	views := sim.Views{URL: links[0][1], Token: settings.APIToken}
	for _, link := range links {
		if _, err := views.Get(ctx, link[2]); err != nil {
			t.Error(err)
		}
	}

	// Judge the gifts that nothing happens to while the test runs.
	judge := sim.Judge{World: charity(now), At: now, Grade: sim.Reconciled}
	busy := map[*sim.Gift]bool{}
	for _, e := range judge.World.Between(now.Add(-3*time.Hour), now.Add(time.Hour+patience)) {
		busy[e.Gift] = true
	}
	for _, g := range judge.World.Gifts {
		if g.Live && !busy[g] && g.Truth(now, sim.Reconciled) != nil {
			judge.Gifts = append(judge.Gifts, g)
		}
	}
	if found, err := judge.Check(ctx, views); err != nil || len(found) > 0 || len(judge.Gifts) < 200 {
		t.Errorf("of %d gifts: %v, %s", len(judge.Gifts), err, found)
	}

	// Only the trickle can bring a webhook that is newer than the start.
	for !gjson.GetBytes(status(ctx, t, views), "providers.stripe.last_webhook_at").Time().After(now) {
		time.Sleep(100 * time.Millisecond)
	}
}

func status(ctx context.Context, t *testing.T, views sim.Views) []byte {
	body, err := views.Get(ctx, "/v1/status")
	if err != nil {
		t.Fatal(err)
	}
	return body
}
