package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/net/netutil"

	"pledger/web"
)

// maxConnections bounds the memory that connections alone can take.
const maxConnections = 8192

// port is a listening address. It stays open while the roles behind it are
// being started or replaced, and answers 503 meanwhile.
type port struct {
	addr    string
	server  *http.Server
	handler atomic.Pointer[gin.Engine]
}

var starting = func() *gin.Engine {
	engine := web.NewEngine(func() bool { return false })
	engine.NoRoute(func(c *gin.Context) {
		c.Header("Retry-After", "5")
		if web.WantsPage(c) {
			c.Header("Refresh", "5")
			c.String(http.StatusServiceUnavailable, "pledger is starting. This page will try again by itself.")
			return
		}
		web.Fail(c, http.StatusServiceUnavailable, "starting", "pledger is starting; try again")
	})
	return engine
}()

func listen(flag, addr string, server *http.Server, log *slog.Logger) (*port, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	p := &port{addr: listener.Addr().String(), server: server}
	p.handler.Store(starting)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.handler.Load().ServeHTTP(w, r) })
	server.ReadHeaderTimeout, server.IdleTimeout, server.MaxHeaderBytes = 10*time.Second, 2*time.Minute, 32<<10
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped listening", "address", p.addr, "error", err)
		}
	}()
	return p, nil
}

// close lets the requests in flight finish, for as long as patience lasts.
func (p *port) close(patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if p.server.Shutdown(ctx) != nil {
		_ = p.server.Close()
	}
}
