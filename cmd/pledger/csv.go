package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/alecthomas/kong"

	"pledger/views/export"
)

// exportCSVCommand writes the export that has the command's name.
type exportCSVCommand struct {
	Client      client `embed:""`
	IncludeTest bool   `help:"Include test data. The column live tells it apart."`
}

func (e *exportCSVCommand) Run(ctx context.Context, command *kong.Context) error {
	return e.download(ctx, command.Selected().Name, url.Values{})
}

type exportMovementsCommand struct {
	CSV      exportCSVCommand `embed:""`
	From     string           `placeholder:"DATE" help:"The first date (2026-01-01) or month (2026-01), or an RFC 3339 time."`
	To       string           `placeholder:"DATE" help:"The last date or month, included, or an RFC 3339 time, not included."`
	Timezone string           `default:"UTC" help:"The IANA time zone of the dates, such as Europe/London."`
}

func (e *exportMovementsCommand) Run(ctx context.Context) error {
	return e.CSV.download(ctx, export.Movements, url.Values{"from": {e.From}, "to": {e.To}, "timezone": {e.Timezone}})
}

func (e *exportCSVCommand) download(ctx context.Context, kind string, query url.Values) error {
	query.Set("include_test", strconv.FormatBool(e.IncludeTest))
	response, err := e.Client.call(ctx, http.MethodGet, "/v1/export/"+kind, query, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		return fmt.Errorf("the export broke off, and its output is incomplete: %w", err)
	}
	if response.Header.Get(export.SettledHeader) != "true" {
		fmt.Fprintln(os.Stderr, "pledger: the processor is behind, so the newest events may be missing; export again once /v1/status says settled")
	}
	return nil
}
