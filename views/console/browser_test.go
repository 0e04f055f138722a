package console_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"pledger/testkit"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// needChromium skips the test without it, unless PLEDGER_TEST_BROWSER is required.
func needChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("PLEDGER_TEST_BROWSER") == "required" {
		t.Fatal("PLEDGER_TEST_BROWSER is required, and chromium is not on PATH")
	}
	t.Skip("chromium is not on PATH")
	return ""
}

// openBrowser fails the test on whatever the browser complains of, a violation
// of the content security policy above all.
func openBrowser(t *testing.T, path string) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopTimer := context.WithTimeout(context.Background(), 5*testkit.Patience)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	done := make(chan struct{})
	t.Cleanup(func() { closeTab(); stopBrowser(); stopTimer(); <-done })
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			// A page's own status, such as the sign-in form's 401, is logged too.
			ownStatus := m.Source == "network" && !strings.Contains(m.URL, "/assets/")
			if m.Type != chromedp.ConsoleDebug && !ownStatus {
				t.Errorf("the browser says, at %s: %s", m.URL, m)
			}
		}
	}()
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// load does steps that end in a new page, and waits for it.
func (b browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func read[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b browser) click(selector string) { b.t.Helper(); b.load(chromedp.Click(chromedp.CSS(selector))) }

// enter types into a field and presses Enter.
func (b browser) enter(field, text string) {
	b.t.Helper()
	b.load(chromedp.SendKeys(chromedp.CSS("input[name="+field+"]"), text+"\r"))
}

func (b browser) shows(selector, want string) {
	b.t.Helper()
	text := read(b, chromedp.Evaluate[string](`document.querySelector("`+selector+`")?.innerText ?? "(no such element)"`))
	if !strings.Contains(text, want) {
		b.t.Fatalf("%s at %s does not show %q:\n%s", selector, read(b, chromedp.Location()), want, text)
	}
}

func (b browser) become(width int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}
