// Package web holds the forms of answer that both of pledger's ports share.
package web

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"
)

func init() { gin.SetMode(gin.ReleaseMode) }

// Problem is the body of every error answer.
type Problem struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// Fail answers with an error and stops the handlers that follow.
func Fail(c *gin.Context, status int, code, message string) {
	var p Problem
	p.Error.Code, p.Error.Message = code, message
	c.AbortWithStatusJSON(status, p)
}

// NoRoute answers a request for a path that does not exist.
func NoRoute(c *gin.Context) { Fail(c, http.StatusNotFound, "not_found", "there is no such route") }

// WantsPage reports whether a person's browser asks for something outside the API.
func WantsPage(c *gin.Context) bool {
	return !strings.HasPrefix(c.Request.URL.Path, "/v1/") && strings.Contains(c.GetHeader("Accept"), "text/html")
}

// NewEngine returns a router that answers the health checks, and unknown
// routes with a Problem. It logs no request: a query can hold a donor's address.
func NewEngine(ready func() bool) *gin.Engine {
	engine := gin.New()
	engine.HandleMethodNotAllowed = true
	engine.NoRoute(NoRoute)
	engine.NoMethod(func(c *gin.Context) {
		Fail(c, http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+c.Writer.Header().Get("Allow"))
	})
	engine.GET("/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"healthy": true}) })
	engine.GET("/readyz", func(c *gin.Context) {
		if !ready() {
			Fail(c, http.StatusServiceUnavailable, "not_ready", "this process cannot serve its roles yet")
			return
		}
		c.JSON(http.StatusOK, gin.H{"ready": true})
	})
	return engine
}
