package views_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"pledger/views"
	"pledger/web"
)

func guardedPort(config views.PortConfig) *views.Port {
	config.Ready = func() bool { return true }
	port := views.NewPort(config)
	fine := func(c *gin.Context) { c.Status(http.StatusOK) }
	port.Read.GET("/page", fine)
	port.Read.GET("/v1/read", fine)
	port.Admin.GET("/v1/admin", fine)
	port.Admin.POST("/v1/admin", fine)
	port.Session = func(c *gin.Context) views.Access { return port.Check(c.GetHeader("Cookie")) }
	return port
}

type attempt struct {
	request string // method, path and headers, on separate lines
	want    int
}

func (a attempt) check(t *testing.T, port *views.Port) {
	t.Helper()
	lines := strings.Split(a.request, "\n")
	method, path, _ := strings.Cut(lines[0], " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:8081"+path, nil)
	for _, line := range lines[1:] {
		if name, value, _ := strings.Cut(line, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	answer := httptest.NewRecorder()
	port.Engine.ServeHTTP(answer, request)
	if answer.Code != a.want {
		t.Errorf("%q: got %d %s, want %d", a.request, answer.Code, answer.Body, a.want)
	}
	var problem web.Problem
	if a.want != http.StatusOK && (json.Unmarshal(answer.Body.Bytes(), &problem) != nil || problem.Error.Code == "") {
		t.Errorf("%q: the refusal is %s", a.request, answer.Body)
	}
}

func TestTokens(t *testing.T) {
	port := guardedPort(views.PortConfig{APIToken: "admin-token\n", ReadToken: "read-token"})
	for _, a := range []attempt{
		{"GET /healthz", 200}, {"GET /readyz", 200},
		{"GET /v1/read", 401}, {"GET /metrics", 401}, {"GET /openapi.json", 401},
		{"GET /v1/read\nAuthorization: Bearer ", 401},
		{"GET /v1/read\nAuthorization: Bearer read-toke", 401},
		{"GET /v1/read\nAuthorization: Basic read-token", 401},
		{"GET /v1/read?access_token=read-token", 401},
		{"GET /v1/read\nAuthorization: Bearer read-token", 200},
		{"GET /v1/read\nAuthorization: bearer  admin-token\nHost: pledger.example.org", 200},
		{"GET /v1/admin\nAuthorization: Bearer read-token", 403},
		{"POST /v1/admin\nAuthorization: Bearer admin-token", 200},
		{"GET /v1/read\nCookie: read-token", 200},
		{"GET /v1/admin\nCookie: read-token", 403},
		{"GET /v1/admin\nCookie: admin-token", 200},
		{"POST /v1/admin\nCookie: admin-token", 401},
	} {
		a.check(t, port)
	}
	attempt{"GET /v1/read\nAuthorization: Bearer ", 401}.check(t, guardedPort(views.PortConfig{APIToken: "admin-token"}))
	attempt{"GET /v1/admin", 401}.check(t, guardedPort(views.PortConfig{ReadToken: "read-token"}))
}

func TestWithoutATokenOnlyThisMachinesOwnPagesGetIn(t *testing.T) {
	port := guardedPort(views.PortConfig{})
	const link = "\nSec-Fetch-Site: cross-site\nSec-Fetch-Dest: document"
	for _, a := range []attempt{
		{"POST /v1/admin", 200},
		{"GET /v1/read\nHost: LocalHost:8081", 200}, {"GET /v1/read\nHost: [::1]:8081", 200},
		{"GET /v1/read\nHost: example.org", 403}, {"GET /metrics\nHost: localhost.example.org", 403},
		{"GET /v1/read\nHost: 127.0.0.1.example.org:8081", 403},
		{"GET /readyz\nHost: example.org", 200},
		{"POST /v1/admin\nOrigin: http://127.0.0.1:8081", 200},
		{"POST /v1/admin\nOrigin: http://127.0.0.1:3000", 403},
		{"POST /v1/admin\nOrigin: https://example.org", 403}, {"GET /v1/read\nOrigin: null", 403},
		{"GET /v1/read\nSec-Fetch-Site: same-site", 403}, {"GET /v1/read\nSec-Fetch-Site: none", 200},
		{"GET /page\nSec-Fetch-Site: cross-site\nSec-Fetch-Dest: iframe", 403},
		{"GET /page" + link, 200}, {"GET /v1/admin" + link, 403},
	} {
		a.check(t, port)
	}
}

func TestAPanicIsLoggedWithoutTheRequest(t *testing.T) {
	var log bytes.Buffer
	port := guardedPort(views.PortConfig{APIToken: "admin-token", Log: slog.New(slog.NewTextHandler(&log, nil))})
	port.Read.GET("/v1/broken/:id", func(*gin.Context) { panic("a fault") })
	attempt{"GET /v1/broken/cus_1?donor=one@example.org\nAuthorization: Bearer admin-token", 500}.check(t, port)
	if text := log.String(); !strings.Contains(text, "a fault") || strings.Contains(text, "example.org") || strings.Contains(text, "admin-token") || strings.Contains(text, "cus_1") {
		t.Errorf("the log holds %s", text)
	}
}

func TestAPanicInTheMiddleOfAnAnswerCutsItOff(t *testing.T) {
	port := guardedPort(views.PortConfig{Log: slog.New(slog.DiscardHandler)})
	port.Read.GET("/v1/half", func(c *gin.Context) {
		c.String(http.StatusOK, "half")
		c.Writer.Flush()
		panic("a fault")
	})
	server := httptest.NewServer(port.Engine)
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/v1/half")
	must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("%q passed for a whole answer", body)
	}
}
