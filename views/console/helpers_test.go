package console_test

import (
	"bytes"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

const (
	apiToken  = "api-token-for-tests"
	readToken = "read-token-for-tests"
	// markup is a donor's name that must stay text. It needs no escaping in JSON.
	markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`
)

func withTokens(s *app.Settings) { s.APIToken, s.ReadToken = apiToken, readToken }

// visitor makes requests with fixed headers, and follows no redirect.
type visitor struct {
	t      testing.TB
	origin string
	header http.Header
}

func (v visitor) with(name, value string) visitor {
	if v.header = v.header.Clone(); v.header == nil {
		v.header = http.Header{}
	}
	v.header.Set(name, value)
	return v
}

type page struct {
	*http.Response
	t    testing.TB
	html string
}

func (v visitor) do(method, path, body string) page {
	v.t.Helper()
	request, err := http.NewRequest(method, v.origin+path, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header = v.with("Accept", "text/html").with("Content-Type", "application/x-www-form-urlencoded").header
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return page{response, v.t, string(data)}
}

// get fails the test unless the answer has that status.
func (v visitor) get(path string, status int) page {
	v.t.Helper()
	p := v.do(http.MethodGet, path, "")
	if p.StatusCode != status {
		v.t.Fatalf("GET %s: %d, want %d\n%s", path, p.StatusCode, status, p.text())
	}
	return p
}

var (
	tags  = regexp.MustCompile(`<[^>]*>`)
	hrefs = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)[^>]*>(.*?)</a>`)
)

func textOf(fragment string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(fragment, " "))), " ")
}

func (p page) text() string { return textOf(p.html) }

func (p page) says(phrases ...string) page {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.text(), phrase) {
			p.t.Errorf("%s does not say %q:\n%s", p.Request.URL.RequestURI(), phrase, p.text())
		}
	}
	return p
}

func (p page) omits(phrases ...string) page {
	p.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(p.text(), phrase) {
			p.t.Errorf("%s says %q:\n%s", p.Request.URL.RequestURI(), phrase, p.text())
		}
	}
	return p
}

// links returns where the links lead whose text begins with a prefix.
func (p page) links(prefix string) (paths []string) {
	for _, match := range hrefs.FindAllStringSubmatch(p.html, -1) {
		if strings.HasPrefix(textOf(match[2]), prefix) {
			paths = append(paths, html.UnescapeString(match[1]))
		}
	}
	return paths
}

func (p page) link(prefix string) string {
	p.t.Helper()
	paths := p.links(prefix)
	if len(paths) == 0 {
		p.t.Fatalf("%s has no link %q:\n%s", p.Request.URL.RequestURI(), prefix, p.text())
	}
	return paths[0]
}

func pathOf(g *sim.Gift) string { return "/subscriptions/" + string(g.Provider) + "/" + g.ID }

// sendEdited delivers events with old and new strings exchanged, for lives
// that the simulator does not tell.
func sendEdited(t testing.TB, p *testkit.Pledger, events []sim.Event, oldnew ...string) {
	t.Helper()
	for _, e := range events {
		body := []byte(strings.NewReplacer(oldnew...).Replace(string(e.Body())))
		request, err := http.NewRequest(http.MethodPost, p.IngestURL()+e.Path(), bytes.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		e.Sign(request.Header, body, p.Settings.PaypalAPIURL)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Fatalf("%s was answered with %d", e.Type(), response.StatusCode)
		}
	}
}

// chargeAgain delivers a second successful charge for a Stripe gift's first invoice.
func chargeAgain(t testing.TB, p *testkit.Pledger, g *sim.Gift, oldnew ...string) {
	t.Helper()
	charge := g.Truth(g.Events()[len(g.Events())-1].At(), sim.Webhooks).Contributions[0].Payment.ID
	for _, e := range g.Events() {
		if e.Type() == "charge.succeeded" {
			sendEdited(t, p, []sim.Event{e}, append(oldnew, e.ID(), e.ID()+"again", charge, charge+"again")...)
			return
		}
	}
	t.Fatal("the gift has no charge")
}

func paidOnce(s *sim.Story) { s.SignUp(); s.Pay() }

func paidTwoMonths(s *sim.Story) { paidOnce(s); s.Renew(); s.Pay() }
