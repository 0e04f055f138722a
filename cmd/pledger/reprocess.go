package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"pledger/processor"
)

type reprocessCommand struct {
	Client client `embed:""`
	Since  string `placeholder:"TIME" help:"Only events received at or after this date (UTC) or RFC 3339 time."`
}

func (r *reprocessCommand) Run(ctx context.Context) error {
	since := strings.ToUpper(strings.TrimSpace(r.Since))
	if day, err := time.Parse(time.DateOnly, since); err == nil {
		since = day.Format(time.RFC3339)
	}
	var result processor.Reprocessed
	started := time.Now()
	if err := r.Client.follow(ctx, "/v1/reprocess", url.Values{"since": {since}}, nil, &progressBar{}, &result); err != nil {
		return err
	}
	if result.Pending {
		fmt.Printf("The offsets are reset, and no processor is running. The next to start will read %d deliveries again.\n", result.Deliveries)
		return nil
	}
	fmt.Printf("Read %d deliveries again in %s.\n", result.Deliveries, time.Since(started).Round(10*time.Millisecond))
	if result.Withdrawn > 0 {
		fmt.Printf("Withdrew %d documents that no event accounts for.\n", result.Withdrawn)
	}
	return nil
}

type verifyCommand struct {
	Client client `embed:""`
}

func (v *verifyCommand) Run(ctx context.Context) error {
	var result processor.Verified
	if err := v.Client.follow(ctx, "/v1/verify", nil, nil, &progressBar{}, &result); err != nil {
		return err
	}
	fmt.Printf("Recomputed %d rows and %d documents from %d deliveries.\n", result.Rows, result.Documents, result.Deliveries)
	if result.Busy > 0 {
		fmt.Printf("%d keys kept changing under traffic, and were checked only for missing events.\n", result.Busy)
	}
	for _, d := range result.Differences {
		fmt.Printf("%s %q: %s\n", d.Topic, d.Key, d.Problem)
	}
	if more := result.Count - len(result.Differences); more > 0 {
		fmt.Printf("… and %d more.\n", more)
	}
	if result.Count > 0 {
		return fmt.Errorf("%d differences; `pledger reprocess` mends those in the table and the derived topics", result.Count)
	}
	fmt.Println("The table and the derived topics agree with the events.")
	return nil
}
