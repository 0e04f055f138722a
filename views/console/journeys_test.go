package console_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/demo"
	"pledger/testkit/sim"
)

// startDemo runs `pledger demo`, and returns the addresses that it prints: the
// console's origin and an eventful gift's path.
func startDemo(t *testing.T) (origin, eventful string) {
	t.Helper()
	s := app.Defaults()
	s.IngestAddr, s.ViewsAddr, s.Log = "127.0.0.1:0", "127.0.0.1:0", slog.New(slog.DiscardHandler)
	withTokens(&s)
	ctx, stop := context.WithCancel(context.Background())
	printed, out := io.Pipe()
	done := make(chan error, 1)
	go func() { done <- demo.Run(ctx, s, out); out.Close() }()
	t.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			t.Errorf("the demo failed: %v", err)
		}
	})
	defer func() { go func() { _, _ = io.Copy(io.Discard, printed) }() }()
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		for word := range strings.FieldsSeq(lines.Text()) {
			if at := strings.Index(word, "/subscriptions/"); at > 0 && strings.HasPrefix(word, "http://") {
				return word[:at], word[at:]
			}
		}
	}
	t.Fatal("the demo named no gift")
	return "", ""
}

func TestBrowserOnDemoData(t *testing.T) {
	chromium := needChromium(t)
	origin, eventful := startDemo(t)
	b := openBrowser(t, chromium)
	b.become(1280, "light")
	b.fits("sign-in", origin+"/")

	b.load(chromedp.Navigate(origin + "/subscriptions?status=lapsed&mode=live"))
	b.enter("token", "wrong")
	b.shows("[role=alert]", "That token is not right")
	b.enter("token", readToken)
	b.shows("#gifts", "Lapsed")
	if cookie := read(b, chromedp.Evaluate[string]("document.cookie")); cookie != "" {
		t.Errorf("a script can read the cookie %q", cookie)
	}

	// A caller gives an e-mail address, and asks both questions.
	email := read(b, chromedp.Evaluate[string](`document.querySelector("#gifts").innerText.match(/\S+@example\.org/)[0]`))
	b.click(".brand")
	b.enter("q", email)
	b.click("#gifts tbody a")
	lapsed := read(b, chromedp.Location())
	b.shows("#why .lead", "This gift lapsed on")
	b.shows("#why .lead", "to collect its payment failed")
	b.shows("#twice", "No. ")
	b.click("#why a")
	b.shows("main", "Status changed to lapsed")
	b.shows("main", "opens only with the API token")
	event := read(b, chromedp.Location())

	gift := visitor{t: t, origin: origin}.signedIn(readToken).get(eventful, http.StatusOK)
	b.fits("overview", origin+"/")
	b.fits("overview-test", origin+"/?mode=test")
	b.fits("find", origin+"/subscriptions")
	b.fits("find-nothing", origin+"/subscriptions?q=nobody")
	b.fits("gift-lapsed", lapsed)
	b.fits("gift-eventful", origin+eventful)
	b.fits("total", origin+gift.link("Kept"))
	b.fits("event", event)
	b.fits("downloads", origin+"/downloads")
	b.fits("no-such-gift", origin+"/subscriptions/stripe/sub_none")

	b.click(".top button")
	b.load(chromedp.Navigate(lapsed))
	b.shows("h1", "Sign in")
}

func TestBrowserOnADonorNamedWithHTMLWhoWasChargedTwice(t *testing.T) {
	b := openBrowser(t, needChromium(t))
	w := sim.New(sim.Config{Shape: sim.OldShape})
	g := w.Tell(sim.Stripe, paidOnce)
	p := testkit.StartFor(t, w)
	b.fits("overview-empty", p.ViewsURL())
	chargeAgain(t, p, g, g.Donor.Name, markup)
	sendEdited(t, p, g.Events(), g.Donor.Name, markup)
	p.Settle()

	inert := func() {
		t.Helper()
		b.shows("main", markup)
		if n := read(b, chromedp.Evaluate[int](`document.querySelectorAll("script, main img").length`)); n > 0 {
			t.Errorf("the name became %d elements", n)
		}
	}
	b.enter("q", g.Donor.Email)
	inert()
	b.click("#gifts tbody a")
	inert()
	b.shows("#twice", "Yes. One payment was charged more than once.")
	b.fits("gift-charged-twice", read(b, chromedp.Location()))
	b.click("#twice a")
	inert()
	b.fits("payment", read(b, chromedp.Location()))
	b.click(".timeline a")
	inert()
	b.click("#raw")
	b.shows("body", g.ID)
}

func TestBrowserOnPagesOfTrouble(t *testing.T) {
	b := openBrowser(t, needChromium(t))
	v, load := troubled(t, 49*time.Hour, nil)
	load()
	b.fits("attention", v.origin+"/attention")
	b.fits("unlinked", v.origin+"/attention/unlinked")
	b.fits("reports", v.origin+"/reconciliations")
	b.fits("report", v.origin+"/reconciliations/1")
}

// fits checks that a page needs no sideways scrolling, on a phone or a desk. If
// PLEDGER_TEST_SCREENSHOTS names a folder, it saves the page there, light and dark.
func (b browser) fits(name, url string) {
	b.t.Helper()
	b.load(chromedp.Navigate(url))
	b.do(chromedp.Evaluate[chromedp.Void]("document.fonts.ready.then(() => {})", chromedp.EvalAwaitPromise))
	folder := os.Getenv("PLEDGER_TEST_SCREENSHOTS")
	for _, width := range []int64{360, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			b.become(width, scheme)
			if got := read(b, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")); got > width {
				b.t.Errorf("%s is %d pixels wide on a screen of %d", name, got, width)
			}
			if folder == "" {
				continue
			}
			file := filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
			if err := os.WriteFile(file, read(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
