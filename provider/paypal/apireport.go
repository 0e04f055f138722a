package paypal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"pledger/ledger"
	"pledger/provider"
)

const (
	// reportWindow is a little under the three years that the report goes back.
	reportWindow = 3*365*day - time.Hour
	// reportRange is within the 31 days that one request may cover.
	reportRange = 30 * day
	reportSize  = 500
)

// readReport reads the transaction report from the oldest day on, so that a
// sale comes before its refund. It is the only list of refunds and reversals.
func (s *survey) readReport(ctx context.Context, since time.Time, position string) error {
	now := s.api.Now().Truncate(time.Second)
	if since.IsZero() {
		s.run.Limit("refunds and reversals more than three years ago", "PayPal's transaction report goes back no further")
	}
	from := s.widen(since).Add(-day) // it lags by hours
	if resumed, err := time.Parse(time.RFC3339, position); err == nil {
		from = resumed
	}
	for span := reportRange; ; {
		// PayPal refuses a range that starts too early, or within its lag.
		from = slices.MaxFunc([]time.Time{from, s.api.Now().Add(-reportWindow)}, time.Time.Compare).Truncate(time.Second)
		to := from.Add(span)
		if to.After(now.Add(-4 * time.Hour)) {
			to = now
		}
		err := s.readRange(ctx, from, to)
		if names(err, "RESULTSET_TOO_LARGE") && span > time.Minute {
			span /= 2
			continue
		}
		if provider.Lacking(err) {
			return fmt.Errorf("%w; turn on Transaction Search for the REST app, or refunds that no webhook reported stay unknown", err)
		}
		if err != nil || to.Equal(now) {
			return err
		}
		from, span = to, min(span+span/8, reportRange)
		if err := s.run.Mark(ctx, stamp(from)); err != nil {
			return err
		}
	}
}

// readRange takes refunds last, because the rows come in no promised order.
func (s *survey) readRange(ctx context.Context, from, to time.Time) error {
	type row struct {
		id    string
		asked time.Time
		raw   json.RawMessage
	}
	var returns []row
	query := url.Values{"start_date": {stamp(from)}, "end_date": {stamp(to)}, "page": {"1"}, "page_size": {strconv.Itoa(reportSize)}}
	l := list{path: "/v1/reporting/transactions", array: "transaction_details", id: "transaction_info.transaction_id", query: query, numbered: reportSize}
	err := s.api.pages(ctx, l, func(reply provider.Reply, rows []gjson.Result) error {
		for _, r := range rows {
			info := r.Get("transaction_info")
			switch info.Get("transaction_event_code").Str {
			case "T0002":
				if err := s.seeReportedSale(ctx, r, reply.Asked); err != nil {
					return err
				}
			case "T1106", "T1107", "T1201":
				returns = append(returns, row{provider.Keep(info.Get("transaction_id")), reply.Asked, json.RawMessage(r.Raw)})
			}
		}
		return nil
	})
	for i := 0; i < len(returns) && err == nil; i++ {
		_, err = s.observe(ctx, returns[i].id, returns[i].asked, Observation{Kind: KindReport, Resource: returns[i].raw})
	}
	return err
}

// seeReportedSale visits the subscription of a sale that the ledger lacks. The
// row itself is hours old, and counts only if the visit does not show the sale.
func (s *survey) seeReportedSale(ctx context.Context, row gjson.Result, asked time.Time) error {
	sale, subscription := row.Get("transaction_info.transaction_id").Str, provider.Keep(row.Get("transaction_info.paypal_reference_id"))
	if subscription == "" || s.run.Seen(sale) {
		return nil
	}
	g, err := s.run.Gift(subscription)
	if err != nil || g != nil && slices.ContainsFunc(g.Contributions, func(c ledger.Contribution) bool { return c.ID == sale }) {
		return err
	}
	if err := s.visitAll(ctx, []string{subscription}); err != nil {
		return err
	}
	switch outcome, visited := s.visited[subscription]; {
	case errors.Is(outcome, provider.ErrNotFound):
		s.run.Limit("recurring payments made outside this REST app", "the transaction report has some whose subscription PayPal does not show to it")
	case visited && !s.run.Seen(sale):
		_, err = s.observe(ctx, sale, asked, Observation{Kind: KindReport, Resource: json.RawMessage(row.Raw)})
	}
	return err
}
