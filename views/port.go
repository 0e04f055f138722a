// Package views serves the views port: its guard, the API over the group
// table, and the API's description. The console and the feeds add their routes
// from sub-packages.
package views

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pledger/web"
)

// PortConfig configures the views port.
type PortConfig struct {
	// APIToken opens everything, and ReadToken the console and the documents.
	// With neither, the port is open to requests made on this machine.
	APIToken, ReadToken string
	Ready               func() bool
	Metrics             prometheus.Gatherer
	Version             string
	// Log is slog's default if nil.
	Log *slog.Logger
}

// Port is the router of the views port. Every process serves it, whatever its
// roles. Add all routes before the first request.
type Port struct {
	// Engine takes routes that check access themselves, such as a sign-in form.
	Engine *gin.Engine
	// Read takes either token, and Admin only the API token.
	Read, Admin gin.IRouter
	// Session, if set, tells what a request's cookie opens. It stands in for the
	// bearer token on GET routes only, so no cookie can run a command.
	Session func(*gin.Context) Access

	config PortConfig
	routes []Route
}

// NewPort returns a port that serves health, metrics and the API's description.
func NewPort(config PortConfig) *Port {
	config.Log = cmp.Or(config.Log, slog.Default())
	p := &Port{Engine: web.NewEngine(config.Ready), config: config, routes: fixedRoutes()}
	p.Engine.UseRawPath = true // an escaped slash is part of an ID
	// Gin applies these to later routes only, so probes reach the health checks under any name.
	p.Engine.Use(p.recoverPanic, protectAnswer, p.refuseForeign)
	p.Read = p.Engine.Group("", p.require(ReadAccess))
	p.Admin = p.Engine.Group("", p.require(AdminAccess))

	if config.Metrics == nil {
		config.Metrics = prometheus.NewRegistry()
	}
	p.Handle(Route{Method: http.MethodGet, Path: "/metrics", Summary: "Prometheus metrics", Media: "text/plain"},
		gin.WrapH(promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
	p.Handle(Route{Method: http.MethodGet, Path: "/openapi.json", Summary: "This description", Answer: map[string]any{}},
		func(c *gin.Context) { c.JSON(http.StatusOK, p.openAPI()) })
	return p
}

// Handle registers a route, behind the token that it needs, and describes it
// in /openapi.json.
func (p *Port) Handle(route Route, handlers ...gin.HandlerFunc) {
	group := p.Read
	if route.Admin {
		group = p.Admin
	}
	group.Handle(route.Method, route.Path, handlers...)
	p.routes = append(p.routes, route)
}

// recoverPanic logs the route's pattern and not the request, whose query and
// headers can hold a donor's address or a token.
func (p *Port) recoverPanic(c *gin.Context) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in the same way
			p.config.Log.Error("a handler panicked", "route", c.FullPath(), "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			if !c.Writer.Written() {
				web.Fail(c, http.StatusInternalServerError, "internal", "pledger failed to answer; its log says why")
				return
			}
		}
		panic(http.ErrAbortHandler) // drops the connection, so half an answer cannot pass for a whole one
	}()
	c.Next()
}

// protectAnswer keeps donors' details out of caches and their text out of a
// browser's HTML parser. A handler may set any of these headers anew.
func protectAnswer(c *gin.Context) {
	h := c.Writer.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
}
