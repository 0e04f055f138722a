package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pledger/testkit"
	"pledger/testkit/sim"
)

func (v visitor) signIn(token, next string) page {
	v.t.Helper()
	return v.do(http.MethodPost, "/sign-in", url.Values{"token": {token}, "next": {next}}.Encode())
}

func (v visitor) signedIn(token string) visitor {
	v.t.Helper()
	cookies := v.signIn(token, "/").Cookies()
	if len(cookies) != 1 {
		v.t.Fatalf("signing in set %d cookies", len(cookies))
	}
	return v.with("Cookie", cookies[0].Name+"="+cookies[0].Value)
}

func TestSignIn(t *testing.T) {
	w := sim.New(sim.Config{})
	g := w.Tell(sim.Stripe, paidOnce)
	p := testkit.StartFor(t, w, withTokens)
	p.Send(sim.InOrder(w.Events()))
	p.Settle()
	event := pathOf(g) + "/events/" + g.Events()[0].ID()
	pages := []string{"/", "/subscriptions", pathOf(g), event, "/attention", "/attention/unlinked", "/reconciliations", "/downloads"}

	t.Run("a stranger sees only the form", func(t *testing.T) {
		v := visitor{t: t, origin: p.ViewsURL()}
		for _, path := range pages {
			v.get(path, http.StatusUnauthorized).says("Sign in").omits(g.Donor.Email, "Overview")
			v.with("Authorization", "Bearer wrong").get(path, http.StatusUnauthorized)
		}
		for _, token := range []string{"", "wrong", strings.Repeat("x", 100_000)} {
			if got := v.signIn(token, "/").says("That token is not right"); len(got.Cookies()) > 0 {
				t.Error("a wrong token got a cookie")
			}
		}
	})
	t.Run("either token opens every page", func(t *testing.T) {
		v := visitor{t: t, origin: p.ViewsURL()}
		for _, token := range []string{apiToken, readToken} {
			for _, path := range pages {
				v.with("Authorization", "Bearer "+token).get(path, http.StatusOK)
				shown := v.signedIn(" "+token+"\r\n").get(path, http.StatusOK).says("Sign out")
				if policy := shown.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
					t.Errorf("%s has the policy %q", path, policy)
				}
			}
		}
	})
	t.Run("the cookie is guarded and holds no token", func(t *testing.T) {
		v := visitor{t: t, origin: p.ViewsURL()}
		got := v.signIn(readToken, pathOf(g))
		c := got.Cookies()[0]
		if !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Secure || strings.Contains(c.Value, readToken) {
			t.Errorf("cookie %v", c)
		}
		if to := got.Header.Get("Location"); to != pathOf(g) {
			t.Errorf("sign-in leads to %q", to)
		}
		if to := v.signIn(readToken, "//example.org/").Header.Get("Location"); to != "/" {
			t.Errorf("sign-in leads to %q", to)
		}
		if !v.with("X-Forwarded-Proto", "https").signIn(readToken, "/").Cookies()[0].Secure {
			t.Error("behind TLS, the cookie is not Secure")
		}
		if c := v.signedIn(readToken).do(http.MethodPost, "/sign-out", "").Cookies(); len(c) != 1 || c[0].MaxAge >= 0 {
			t.Errorf("signing out sets %v", c)
		}
	})
	t.Run("another site cannot send the forms", func(t *testing.T) {
		for name, value := range map[string]string{"Origin": "https://example.org", "Sec-Fetch-Site": "cross-site"} {
			v := visitor{t: t, origin: p.ViewsURL()}.with(name, value)
			for _, got := range []page{v.signIn(apiToken, "/"), v.do(http.MethodPost, "/sign-out", "")} {
				if got.StatusCode != http.StatusForbidden || len(got.Cookies()) > 0 {
					t.Errorf("%s with %s: %d, %v", got.Request.URL.Path, name, got.StatusCode, got.Cookies())
				}
			}
		}
	})
	t.Run("the read token opens no raw body, and no cookie runs a command", func(t *testing.T) {
		v := visitor{t: t, origin: p.ViewsURL()}
		reader, admin := v.signedIn(readToken), v.signedIn(apiToken)
		raw := admin.get(event, http.StatusOK).link("Open the raw message")
		admin.get(raw, http.StatusOK)
		reader.get(raw, http.StatusForbidden)
		reader.get(event, http.StatusOK).omits("Open the raw message")
		if got := admin.do(http.MethodPost, "/v1/reprocess", "{}"); got.StatusCode != http.StatusUnauthorized {
			t.Errorf("a cookie's command got %d", got.StatusCode)
		}
	})
	t.Run("a session outlives a restart", func(t *testing.T) {
		v := visitor{t: t, origin: p.ViewsURL()}.signedIn(readToken)
		v.origin = p.Restart().ViewsURL()
		v.get("/", http.StatusOK)
	})
}
