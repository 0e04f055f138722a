package app

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/processor"
	"pledger/topics"
	"pledger/topics/backup"
	"pledger/views"
	"pledger/web"
)

// Line is one line in the answer to a long command: progress any number of
// times, then a result or an error.
type Line struct {
	Stage  string          `json:"stage,omitempty"`
	Done   int64           `json:"done,omitempty"`
	Total  int64           `json:"total,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

const (
	jsonLines = "application/x-ndjson"
	asLines   = "The answer is JSON Lines: progress as stage, done and total, and last a result or an error."
	// EventsHeader gives the number of events in an export that is about to stream.
	EventsHeader = "Pledger-Events"
)

// stream answers with the progress and the outcome of a long command.
func stream[R any](c *gin.Context, run func(context.Context, topics.Progress) (R, error)) {
	c.Header("Content-Type", jsonLines)
	lines := json.NewEncoder(c.Writer)
	var shown Line
	var at time.Time
	result, err := run(c.Request.Context(), func(stage string, done, total int64) {
		if stage != shown.Stage || done == total && done != shown.Done || time.Since(at) > 100*time.Millisecond {
			shown, at = Line{Stage: stage, Done: done, Total: total}, time.Now()
			_ = lines.Encode(shown) // a reader that has left ends the context
			c.Writer.Flush()
		}
	})
	var last Line
	if err == nil {
		last.Result, err = json.Marshal(result)
	}
	if err != nil {
		last.Error = err.Error()
	}
	_ = lines.Encode(last)
}

func (w *wiring) wireCommands() error {
	w.port.Handle(views.Route{
		Method: http.MethodPost, Path: "/v1/reprocess", Admin: true, Answer: Line{}, Media: jsonLines,
		Summary: "Read the events again with today's rules", Description: asLines,
		Query: []views.Param{{Name: "since", Description: "Only events received at or after this RFC 3339 time."}},
	}, w.reprocess)
	w.port.Handle(views.Route{
		Method: http.MethodGet, Path: "/v1/export/events", Admin: true, Media: jsonLines, Summary: "The whole ledger, as a backup",
	}, w.exportEvents)
	w.port.Handle(views.Route{
		Method: http.MethodPost, Path: "/v1/verify", Admin: true, Answer: Line{}, Media: jsonLines,
		Summary: "Recompute all state and compare it with the table and the derived topics", Description: asLines,
	}, w.needsTable, w.verify)
	w.port.Handle(views.Route{
		Method: http.MethodPost, Path: "/v1/import", Admin: true, BodyMedia: jsonLines, Answer: Line{}, Media: jsonLines,
		Summary: "Check a backup and append its events", Description: asLines,
		Errors: map[int]string{http.StatusBadRequest: "The backup is cut off or altered. Nothing was appended."},
	}, w.needsTable, w.importEvents)
	return nil
}

func (w *wiring) needsTable(c *gin.Context) {
	if w.table == nil {
		web.Fail(c, http.StatusNotFound, "no_views_role", "this process has no view of the table; use one that runs the views role")
	}
}

func (w *wiring) reprocess(c *gin.Context) {
	var since time.Time
	if text := c.Query("since"); text != "" && since.UnmarshalText([]byte(text)) != nil {
		web.Fail(c, http.StatusBadRequest, "bad_since", "since must be an RFC 3339 time, such as 2026-01-31T09:00:00Z")
		return
	}
	stream(c, func(ctx context.Context, progress topics.Progress) (processor.Reprocessed, error) {
		result, err := w.processor.Reprocess(ctx, since, progress)
		if err == nil && !result.Pending && w.table != nil {
			err = w.table.Settle(ctx)
		}
		return result, err
	})
}

func (w *wiring) verify(c *gin.Context) {
	stream(c, func(ctx context.Context, progress topics.Progress) (processor.Verified, error) {
		return w.processor.Verify(ctx, w.table, progress)
	})
}

func (w *wiring) exportEvents(c *gin.Context) {
	c.Header("Content-Type", jsonLines)
	err := backup.Export(c.Request.Context(), w.cluster, c.Writer, func(_ string, _, total int64) {
		if !c.Writer.Written() {
			c.Header(EventsHeader, strconv.FormatInt(total, 10))
		}
	})
	if err != nil && !c.Writer.Written() {
		c.Header("Content-Type", "")
		web.Fail(c, http.StatusServiceUnavailable, "export_failed", err.Error())
	} else if err != nil {
		w.log.Warn("an export broke off", "error", err)
		panic(http.ErrAbortHandler) // half a backup must not end like a whole one
	}
}

func (w *wiring) importEvents(c *gin.Context) {
	checked, err := backup.Check(c.Request.Body, w.cluster.Config.CacheDir, providerNames())
	if err != nil {
		_, _ = io.Copy(io.Discard, c.Request.Body) // the sender reads the answer only after that
		web.Fail(c, http.StatusBadRequest, "bad_backup", err.Error()+"; nothing was imported")
		return
	}
	defer checked.Close()
	stream(c, func(ctx context.Context, progress topics.Progress) (backup.Imported, error) {
		return checked.Import(ctx, w.cluster, w.table, progress)
	})
}
