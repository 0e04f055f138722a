package console

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/views"
)

const (
	cookieName  = "pledger_session"
	sessionLife = 12 * time.Hour
	// keyRounds makes guessing a token from a stolen cookie slow.
	keyRounds    = 200_000
	maxFormBytes = 16 << 10
)

// sessions signs and checks cookies. A cookie is its expiry and a signature by
// a key made from a token. So every process with that token accepts it, and
// changing the token ends its sessions.
type sessions map[views.Access]func() ([]byte, error)

func newSessions(apiToken, readToken string) sessions {
	s := sessions{}
	for access, token := range map[views.Access]string{views.AdminAccess: apiToken, views.ReadAccess: readToken} {
		if token = strings.TrimSpace(token); token != "" {
			s[access] = sync.OnceValues(func() ([]byte, error) {
				return pbkdf2.Key(sha256.New, token, []byte("pledger console session"), keyRounds, sha256.Size)
			})
		}
	}
	return s
}

// issue returns a cookie's value. Its first part is the format's version.
func (s sessions) issue(access views.Access, expires int64) (string, error) {
	key, err := s[access]()
	claim := "1." + strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(claim), byte(access)))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), err
}

func (s sessions) check(value string, now time.Time) views.Access {
	parts := strings.Split(value, ".")
	if len(parts) != 3 {
		return views.NoAccess
	}
	expires, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || now.Unix() >= expires {
		return views.NoAccess
	}
	for access := range s {
		if wanted, err := s.issue(access, expires); err == nil && hmac.Equal([]byte(wanted), []byte(value)) {
			return access
		}
	}
	return views.NoAccess
}

// session returns what a request's cookie opens.
func (con *console) session(c *gin.Context) views.Access {
	cookie, err := c.Request.Cookie(cookieName)
	if err != nil {
		return views.NoAccess
	}
	return con.sessions.check(cookie.Value, con.Now())
}

func setCookie(c *gin.Context, value string, maxAge int) {
	// Behind a proxy that ends TLS, the form's origin tells how the browser connected.
	secure := c.Request.TLS != nil || strings.HasPrefix(c.GetHeader("Origin"), "https://") ||
		strings.EqualFold(c.GetHeader("X-Forwarded-Proto"), "https")
	http.SetCookie(c.Writer, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode,
	})
}

type signInPage struct {
	Next, Problem string
	// Linked says that another site linked here, and so the browser held back
	// any cookie that it has.
	Linked bool
}

func (con *console) askToSignIn(c *gin.Context, p signInPage) {
	c.Header("WWW-Authenticate", `Bearer realm="pledger"`)
	con.render(c, http.StatusUnauthorized, "signin", "Sign in", p)
	c.Abort()
}

func (con *console) requireSignIn(c *gin.Context) {
	if con.port.AccessOf(c) == views.NoAccess {
		con.askToSignIn(c, signInPage{Next: localPath(c.Request.URL.RequestURI()), Linked: c.GetHeader("Sec-Fetch-Site") == "cross-site"})
	}
}

func (con *console) showSignIn(c *gin.Context) {
	if con.port.AccessOf(c) != views.NoAccess {
		c.Redirect(http.StatusSeeOther, "/")
		return
	}
	con.render(c, http.StatusOK, "signin", "Sign in", signInPage{Next: "/"})
}

func (con *console) signIn(c *gin.Context) {
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, maxFormBytes)
	next := localPath(c.PostForm("next"))
	access := con.port.Check(c.PostForm("token"))
	if access == views.NoAccess {
		con.askToSignIn(c, signInPage{Next: next, Problem: "That token is not right. Check that you copied all of it, and try again."})
		return
	}
	value, err := con.sessions.issue(access, con.Now().Add(sessionLife).Unix())
	if err != nil {
		con.fail(c, err)
		return
	}
	setCookie(c, value, int(sessionLife.Seconds()))
	c.Redirect(http.StatusSeeOther, next)
}

func signOut(c *gin.Context) {
	setCookie(c, "", -1)
	c.Redirect(http.StatusSeeOther, "/sign-in")
}

func (con *console) refuseOtherSites(c *gin.Context) {
	if new(http.CrossOriginProtection).Check(c.Request) != nil {
		con.say(c, http.StatusForbidden, message{Title: "That form came from another site", Text: "Open the console yourself and try again there."})
	}
}

// localPath returns target if it stays on this site, and else the overview's
// path. Browsers read a backslash as a slash, and two slashes as a host.
func localPath(target string) string {
	u, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.HasPrefix(u.Path, "//") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return u.RequestURI()
}

func (con *console) isAdmin(c *gin.Context) bool { return con.port.AccessOf(c) == views.AdminAccess }
