package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gin-gonic/gin"
)

// ginAddrVariable makes this program the empty handler, so that it needs no
// build of its own.
const ginAddrVariable = "BENCH_EMPTY_GIN_ADDR"

// serveEmptyGin reads each delivery and answers as pledger does.
func serveEmptyGin(addr string) error {
	gin.SetMode(gin.ReleaseMode)
	received := []byte(`{"received":true}`)
	router := gin.New()
	router.GET("/readyz", func(*gin.Context) {})
	router.POST("/webhooks/:provider", func(c *gin.Context) {
		if _, err := io.Copy(io.Discard, c.Request.Body); err != nil {
			c.Status(http.StatusBadRequest)
			return
		}
		c.Data(http.StatusOK, "application/json; charset=utf-8", received)
	})
	return router.Run(addr)
}

func (b *bench) runGin(ctx context.Context, events *stream) (outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return outcome{}, err
	}
	addr := loopback(freePorts(1))
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), ginAddrVariable+"="+addr)
	p, err := start(cmd, filepath.Join(b.scratch, "gin.log"))
	if err != nil {
		return outcome{}, err
	}
	defer p.kill()
	if err := p.awaitReady(ctx, addr); err != nil {
		return outcome{}, err
	}
	return drive(ctx, contender{addr: addr, pids: []int{p.pid()}}, events, load{connections: b.connections})
}
