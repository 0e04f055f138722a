// Package console serves pledger's pages for people: rendered on the server,
// with no script, from templates and assets in the binary.
package console

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/ledger"
	"pledger/topics"
	"pledger/views"
	"pledger/web"
)

// brokerWait bounds the wait for reports and notices, which come from the
// broker. Pages show the rest without them.
const brokerWait = 3 * time.Second

// Reports reads reconciliation reports.
type Reports interface {
	// Reports lists those older than the report before, newest first. An empty
	// provider or before sets no limit.
	Reports(ctx context.Context, provider, before string, limit int) ([]topics.Report, error)
	// Report returns nil if there is none with that ID.
	Report(ctx context.Context, id string) (*topics.Report, error)
	// Latest returns each provider's newest report that is no dry run.
	Latest(ctx context.Context) ([]topics.Report, error)
}

// Notices reads the notices that could not be delivered.
type Notices interface {
	// Failed returns the newest of them, and how many there are.
	Failed(ctx context.Context, limit int) ([]ledger.NoticeReport, int, error)
}

// Config is what the console shows, and to whom.
type Config struct {
	Views   *views.Service
	Reports Reports
	Notices Notices
	// Connected reports whether the broker is in reach.
	Connected func() bool
	// APIToken and ReadToken are the port's. Cookies are signed with keys made from them.
	APIToken, ReadToken string
	Now                 func() time.Time
	Log                 *slog.Logger
}

type console struct {
	Config
	port     *views.Port
	sessions sessions
}

// Register adds the console's pages to the port, and has the port accept its cookie.
func Register(port *views.Port, config Config) {
	con := &console{Config: config, port: port, sessions: newSessions(config.APIToken, config.ReadToken)}
	port.Session = con.session

	open := port.Engine
	open.GET(assetsPath()+"/:name", serveAsset)
	open.GET("/sign-in", con.showSignIn)
	open.POST("/sign-in", con.refuseOtherSites, con.signIn)
	open.POST("/sign-out", con.refuseOtherSites, signOut)
	open.NoRoute(con.notFound)

	signedIn := open.Group("", con.requireSignIn)
	signedIn.GET("/", con.showOverview)
	signedIn.GET("/subscriptions", con.showFind)
	signedIn.GET("/attention", con.showAttention)
	signedIn.GET("/attention/:list", con.showStrays)
	signedIn.GET("/reconciliations", con.showReports)
	signedIn.GET("/reconciliations/:id", con.showReport)
	signedIn.GET("/downloads", con.showDownloads)
	signedIn.GET("/downloads/:kind", con.download)

	gift := signedIn.Group("/subscriptions/:provider/:id")
	gift.GET("", con.withGift(con.showGift))
	gift.GET("/events/:event", con.withGift(con.showEvent))
	gift.GET("/payments/:payment", con.withGift(con.showPayment))
	gift.GET("/totals/:currency/:total", con.withGift(con.showTotal))
}

// notFound gives a browser a page, and a program the API's error.
func (con *console) notFound(c *gin.Context) {
	if !web.WantsPage(c) {
		web.NoRoute(c)
		return
	}
	con.say(c, http.StatusNotFound, message{
		Title: "There is no such page", Text: "The link may have been mistyped or cut short.", Next: link{Text: "Open the overview", URL: "/"},
	})
}
