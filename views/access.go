package views

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gin-gonic/gin"

	"pledger/web"
)

// Access is what a token opens. Each level includes those below it.
type Access uint8

// The levels of access.
const (
	NoAccess Access = iota
	// ReadAccess opens the console and the documents.
	ReadAccess
	// AdminAccess also opens raw bodies, the ledger's export and the commands.
	AdminAccess
)

// Open reports whether no token is configured, so that nobody need sign in.
func (p *Port) Open() bool { return p.config.APIToken == "" && p.config.ReadToken == "" }

// Check returns what a token opens, in a time that tells nothing of the real ones.
func (p *Port) Check(token string) Access {
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	matches := func(secret string) bool {
		secret = strings.TrimSpace(secret)
		wanted := sha256.Sum256([]byte(secret))
		return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && secret != ""
	}
	admin, read := matches(p.config.APIToken), matches(p.config.ReadToken)
	switch {
	case admin:
		return AdminAccess
	case read:
		return ReadAccess
	}
	return NoAccess
}

// AccessOf returns what a request may open.
func (p *Port) AccessOf(c *gin.Context) Access {
	if p.Open() {
		return AdminAccess
	}
	if scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return p.Check(token)
	}
	if p.Session != nil && c.Request.Method == http.MethodGet {
		return p.Session(c)
	}
	return NoAccess
}

func (p *Port) require(needed Access) gin.HandlerFunc {
	return func(c *gin.Context) {
		switch access := p.AccessOf(c); {
		case access == NoAccess:
			c.Header("WWW-Authenticate", `Bearer realm="pledger"`)
			web.Fail(c, http.StatusUnauthorized, "unauthorized", "send the header Authorization: Bearer, with the value of --api-token or --read-token")
		case access < needed:
			web.Fail(c, http.StatusForbidden, "forbidden", "the read token does not open this route; use the value of --api-token")
		}
	}
}

// refuseForeign guards a port with no API token, which is on loopback. Any
// page in the operator's browser can reach that, directly or by pointing its
// own name at 127.0.0.1.
func (p *Port) refuseForeign(c *gin.Context) {
	if p.config.APIToken != "" {
		return
	}
	r := c.Request
	switch {
	case !isLoopback(r.Host):
		web.Fail(c, http.StatusForbidden, "foreign_host", "without --api-token this port answers only to localhost and loopback addresses; set a token to use another Host")
	case fromAnotherSite(r):
		web.Fail(c, http.StatusForbidden, "foreign_origin", "without --api-token this port refuses requests that pages of another Origin make")
	}
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(strings.TrimSuffix(name, "."), "localhost") || err == nil && address.IsLoopback()
}

func fromAnotherSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(u.Host, r.Host)
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	// A CRM may link to a console page: the linking page cannot read what opens.
	link := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !link || strings.HasPrefix(r.URL.Path, "/v1/")
}
