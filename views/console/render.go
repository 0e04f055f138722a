package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/topics/table"
	"pledger/views"
)

// policy allows no script at all, and nothing from another origin.
const policy = "default-src 'none'; style-src 'self'; img-src 'self'; font-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assetFiles embed.FS
)

// assetsPath changes with the assets' content, so that browsers may keep them for good.
var assetsPath = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(assetFiles, "assets/*")
	for _, name := range names {
		data, _ := assetFiles.ReadFile(name)
		sum.Write(data)
	}
	return "/assets/" + hex.EncodeToString(sum.Sum(nil)[:6])
})

func serveAsset(c *gin.Context) {
	c.Header("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(c.Writer, c.Request, assetFiles, "assets/"+c.Param("name"))
}

// pages holds each page's template, joined with the layout and the shared parts.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"assets": assetsPath, "money": money, "number": number[int], "count": count[int], "times": times,
		"date": shortDate, "moment": moment, "words": words[string], "capital": capital, "side": side,
		"fee": fee, "pledge": pledge, "donor": donorName, "provider": providerName, "giftPath": giftPath, "rawPath": rawPath,
		"status":        func(s ledger.Status) label { return statusLabels[s] },
		"paymentStatus": func(s ledger.ContributionStatus) label { return paymentLabels[s] },
	}).ParseFS(templateFiles, "templates/layout.html", "templates/parts.html"))
	all := map[string]*template.Template{}
	names, _ := fs.Glob(templateFiles, "templates/pages/*.html")
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, name))
	}
	return all
})

// frame is what the layout needs around a page.
type frame struct {
	Title string
	Page  any
	Menu  []link
	// SignedIn is false where no token is set, since nobody can then sign out.
	SignedIn, Admin bool
	// Reloads asks the browser to load the page again shortly.
	Reloads bool
}

type link struct {
	Text, URL string
	Current   bool
}

var menu = []link{
	{Text: "Overview", URL: "/"},
	{Text: "Find a gift", URL: "/subscriptions"},
	{Text: "Needs attention", URL: "/attention"},
	{Text: "Reconciliation", URL: "/reconciliations"},
	{Text: "Downloads", URL: "/downloads"},
}

// render fills a buffer first, so that a failing template cannot pass for a short page.
func (con *console) render(c *gin.Context, status int, name, title string, page any) {
	access := con.port.AccessOf(c)
	f := frame{
		Title: title, Page: page, Admin: access == views.AdminAccess,
		SignedIn: access != views.NoAccess && !con.port.Open(), Reloads: status == http.StatusServiceUnavailable,
	}
	if access != views.NoAccess {
		for _, item := range menu {
			item.Current = strings.HasPrefix(c.Request.URL.Path+"/", item.URL+"/")
			f.Menu = append(f.Menu, item)
		}
	}
	var body bytes.Buffer
	if err := pages()[name].Execute(&body, f); err != nil {
		panic(err) // a fault in a template, which the port logs
	}
	c.Header("Content-Security-Policy", policy)
	c.Header("Referrer-Policy", "same-origin")
	c.Data(status, "text/html; charset=utf-8", body.Bytes())
}

// message is a page with nothing to show but why, and where to go next.
type message struct {
	Title, Text string
	Next        link
}

func (con *console) say(c *gin.Context, status int, m message) {
	con.render(c, status, "message", m.Title, m)
	c.Abort()
}

func (con *console) fail(c *gin.Context, err error) {
	c.Header("Retry-After", "5")
	m := message{Title: "pledger is still loading", Text: "It is catching up with the ledger, and shows nothing until the figures are right. This page will try again by itself."}
	if !errors.Is(err, table.ErrLoading) {
		con.Log.Warn("a console page could not be read", "route", c.FullPath(), "error", err)
		m = message{Title: "This page is not available just now", Text: "It will try again by itself. If this goes on, tell whoever runs pledger: its log says why."}
	}
	con.say(c, http.StatusServiceUnavailable, m)
}

func giftPath(provider, id string) string {
	return "/subscriptions/" + url.PathEscape(provider) + "/" + url.PathEscape(id)
}

func eventPath(s *ledger.Subscription, event string) string {
	return giftPath(s.Provider, s.ID) + "/events/" + url.PathEscape(event)
}

func paymentPath(s *ledger.Subscription, contribution string) string {
	return giftPath(s.Provider, s.ID) + "/payments/" + url.PathEscape(contribution)
}

// rawPath is the API's route, which the cookie opens as far as its token does.
func rawPath(provider, object, event string) string {
	return "/v1" + giftPath(provider, object) + "/events/" + url.PathEscape(event) + "/raw"
}

// withQuery returns the request's own path and query with one parameter set anew.
func withQuery(c *gin.Context, name, value string) string {
	query := c.Request.URL.Query()
	query.Set(name, value)
	return c.Request.URL.EscapedPath() + "?" + query.Encode()
}

// typed returns a parameter without the spaces that pasting brings.
func typed(c *gin.Context, name string) string { return strings.TrimSpace(c.Query(name)) }
