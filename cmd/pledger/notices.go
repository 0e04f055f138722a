package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"pledger/ledger"
	"pledger/views"
	"pledger/views/notices"
)

type noticesCommand struct {
	List  listNoticesCommand  `cmd:"" default:"withargs" help:"List notices, with what has become of each and why."`
	Retry retryNoticesCommand `cmd:"" help:"POST the failed notices again now."`
}

type listNoticesCommand struct {
	Client       client `embed:""`
	Status       string `help:"Only those that are waiting, sent, failed or suppressed."`
	Type         string `help:"Only those of this type, such as contribution.paid."`
	Subscription string `placeholder:"ID" help:"Only those of this subscription."`
	JSON         bool   `name:"json" help:"Write JSON Lines in place of a table."`
}

func (l *listNoticesCommand) Run(ctx context.Context) error {
	query := url.Values{"status": {l.Status}, "type": {l.Type}, "subscription": {l.Subscription}, "limit": {strconv.Itoa(views.MaxLimit)}}
	table, lines := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), json.NewEncoder(os.Stdout)
	if !l.JSON {
		fmt.Fprintln(table, "ID\tTYPE\tSUBSCRIPTION\tOCCURRED\tSTATUS\tATTEMPTS\tNEXT\tREASON")
	}
	for {
		var page views.List[ledger.NoticeReport]
		if err := l.Client.decode(ctx, http.MethodGet, "/v1/notices", query, &page); err != nil {
			return err
		}
		for _, n := range page.Data {
			if !l.JSON {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\t%s\n", n.ID, n.Type, ledger.Key(n.Provider, n.SubscriptionID),
					timeOrDash(n.OccurredAt), n.Status, n.Attempts, timeOrDash(n.NextAttemptAt), cmp.Or(n.Reason, "-"))
			} else if err := lines.Encode(n); err != nil {
				return err
			}
		}
		if err := table.Flush(); err != nil || page.Next == nil {
			return err
		}
		query.Set("cursor", *page.Next)
	}
}

func timeOrDash(t ledger.Time) string {
	if t == 0 {
		return "-"
	}
	return t.Std().Format(time.RFC3339)
}

type retryNoticesCommand struct {
	Client client `embed:""`
	ID     string `arg:"" optional:"" help:"Only this notice."`
}

func (r *retryNoticesCommand) Run(ctx context.Context) error {
	var answer notices.Retried
	if err := r.Client.decode(ctx, http.MethodPost, "/v1/notices/retry", url.Values{"id": {r.ID}}, &answer); err != nil {
		return err
	}
	fmt.Printf("Failed notices to be POSTed again: %d.\n", answer.Retried)
	return nil
}

// decode makes a request and decodes its answer.
func (c client) decode(ctx context.Context, method, path string, query url.Values, into any) error {
	response, err := c.call(ctx, method, path, query, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}
