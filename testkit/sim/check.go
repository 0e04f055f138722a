package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

// Views reads a running pledger's API.
type Views struct {
	URL   string // the views port's origin, such as http://127.0.0.1:8081
	Token string // if the service asks for one
}

const readers = 4

var viewsClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: readers, IdleConnTimeout: time.Second}}

// Get returns the body of a route that answers 200.
func (v Views) Get(ctx context.Context, path string) ([]byte, error) {
	return v.do(ctx, http.MethodGet, path)
}

// Post is Get for a command.
func (v Views) Post(ctx context.Context, path string) ([]byte, error) {
	return v.do(ctx, http.MethodPost, path)
}

func (v Views) do(ctx context.Context, method, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, v.URL+path, nil)
	if err != nil {
		return nil, err
	}
	if v.Token != "" {
		req.Header.Set("Authorization", "Bearer "+v.Token)
	}
	resp, err := viewsClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, body)
	}
	return body, err
}

// List returns the items on every page of a list.
func (v Views) List(ctx context.Context, path string) (items [][]byte, err error) {
	for query := "?limit=1000"; ; {
		body, err := v.Get(ctx, path+query)
		if err != nil {
			return nil, err
		}
		var page struct {
			Data []json.RawMessage
			Next string
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("GET %s: %w", path, err)
		}
		for _, item := range page.Data {
			items = append(items, item)
		}
		if page.Next == "" {
			return items, nil
		}
		query = "?limit=1000&cursor=" + url.QueryEscape(page.Next)
	}
}

// Settle waits until the service shows every event that it has acknowledged.
func (v Views) Settle(ctx context.Context) error {
	for {
		status, err := v.Get(ctx, "/v1/status")
		if err == nil && gjson.GetBytes(status, "settled").Bool() {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s to settle: %w (last answer: %s, %v)", v.URL, ctx.Err(), status, err) //nolint:errorlint // the last error is only detail
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Check waits for a service to settle, and judges all that its API serves.
func (j Judge) Check(ctx context.Context, v Views) (Differences, error) {
	if err := v.Settle(ctx); err != nil {
		return nil, err
	}
	listed, err := v.List(ctx, "/v1/subscriptions")
	if err != nil {
		return nil, err
	}
	subscriptions := make(map[string][]byte, len(listed))
	for _, body := range listed {
		subscriptions[gjson.GetBytes(body, "provider").Str+"/"+gjson.GetBytes(body, "id").Str] = body
	}

	verdicts := make([]Differences, len(j.gifts()))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, g := range j.gifts() {
		group.Go(func() (err error) {
			key := string(g.Provider) + "/" + g.ID
			var contributions [][]byte
			if subscriptions[key] != nil && !j.SkipContributions {
				contributions, err = v.List(ctx, "/v1/subscriptions/"+key+"/contributions")
			}
			verdicts[i] = j.Gift(g, subscriptions[key], contributions)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return append(slices.Concat(verdicts...), j.strangers(subscriptions)...), nil
}

// Check is the short way to judge a service that has had all of a world's
// webhooks. The error lists the differences.
func (w *World) Check(ctx context.Context, viewsURL string) error {
	found, err := Judge{World: w}.Check(ctx, Views{URL: viewsURL})
	if err != nil {
		return err
	}
	return found.Err()
}
