package export

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/gin-gonic/gin"

	"pledger/topics"
	"pledger/topics/table"
	"pledger/views"
	"pledger/web"
)

// SettledHeader is "true" if the export holds every event that was acknowledged
// before the request, and "false" if the processor was behind.
const SettledHeader = "Pledger-Settled"

// settleWait is how long an export waits for the processor.
const settleWait = 5 * time.Second

// Register adds the routes. Long exports of movements are sorted in the cache folder.
func Register(port *views.Port, cluster *topics.Cluster, t *table.Table) {
	for _, kind := range Kinds {
		route := views.Route{
			Method: http.MethodGet, Path: "/v1/export/" + kind, Media: "text/csv", Summary: "The " + kind + " as CSV",
			Description: "The header " + SettledHeader + " is false if the newest events may be missing.",
			Query:       []views.Param{{Name: "include_test", Type: "boolean", Description: "Include test data."}},
		}
		if kind == Movements {
			route.Query = append(route.Query,
				views.Param{Name: "from", Description: "The first date or month, or an RFC 3339 time."},
				views.Param{Name: "to", Description: "The last date or month, included, or an RFC 3339 time, not included."},
				views.Param{Name: "timezone", Description: "The IANA time zone of the dates, such as Europe/London. The default is UTC."})
		}
		port.Handle(route, func(c *gin.Context) {
			serve(c, kind, &job{table: t, tempDir: cluster.Config.CacheDir, log: cluster.Log})
		})
	}
}

func serve(c *gin.Context, kind string, j *job) {
	if name, err := j.read(c, kind); err != nil {
		web.Fail(c, http.StatusBadRequest, "bad_"+name, name+": "+err.Error())
		return
	}
	if !j.table.Ready() {
		views.Unavailable(c, table.ErrLoading)
		return
	}
	settling, cancel := context.WithTimeout(c.Request.Context(), settleWait)
	defer cancel()
	c.Header(SettledHeader, strconv.FormatBool(j.table.Settle(settling) == nil))
	c.Header("Content-Type", "text/csv; charset=utf-8")
	c.Header("Content-Disposition", `attachment; filename="`+kind+`.csv"`)
	out := bufio.NewWriterSize(c.Writer, 64<<10)
	err := j.write(c.Request.Context(), kind, out)
	if err == nil {
		err = out.Flush()
	}
	switch {
	case err == nil:
	case c.Writer.Written():
		if c.Request.Context().Err() == nil {
			j.log.Warn("an export broke off", "export", kind, "error", err)
		}
		panic(http.ErrAbortHandler) // half a file must not end like a whole one
	default:
		c.Header("Content-Type", "")
		c.Header("Content-Disposition", "")
		views.Unavailable(c, err)
	}
}

// Check returns what is wrong with a request's parameters for an export, if anything.
func Check(c *gin.Context, kind string) error {
	if name, err := new(job).read(c, kind); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// read takes the request's parameters, and names the one that is bad, if any.
func (j *job) read(c *gin.Context, kind string) (name string, err error) {
	query := func(name string) string { return strings.TrimSpace(c.Query(name)) }
	if j.includeTest, err = strconv.ParseBool(strings.ToLower(cmp.Or(query("include_test"), "false"))); err != nil {
		return "include_test", errors.New("it must be true or false")
	}
	for _, name := range []string{"from", "to", "timezone"} {
		if kind != Movements && query(name) != "" {
			return name, errors.New("only the export of movements takes it")
		}
	}
	if j.zone, err = loadZone(query("timezone")); err != nil {
		return "timezone", err
	}
	if from := query("from"); from != "" {
		if j.from, _, err = web.ParsePeriod(from, j.zone); err != nil {
			return "from", err
		}
	}
	if to := query("to"); to != "" {
		if _, j.to, err = web.ParsePeriod(to, j.zone); err != nil {
			return "to", err
		}
		if !j.to.After(j.from) {
			return "to", fmt.Errorf("%q is not after from, %q", to, query("from"))
		}
	}
	return "", nil
}

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	// Local would be the server's zone, which need not be the caller's.
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%.60q is not an IANA time zone, such as Europe/London or America/New_York; capitals matter", name)
	}
	return zone, nil
}
