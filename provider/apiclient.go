package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"
)

const (
	// maxReplyBytes holds a page of 100 disputes with the longest evidence.
	maxReplyBytes  = 32 << 20
	requestTimeout = 40 * time.Second
	maxAttempts    = 6
	// maxWait is the longest Retry-After worth waiting for. The next run goes on
	// from the checkpoint anyway.
	maxWait = 2 * time.Minute
)

// APIConfig is what the three clients' settings have in common.
type APIConfig struct {
	// URL is the API's origin.
	URL string
	// Live is false for a sandbox account.
	Live bool
	// Rate is the most requests a second. Zero is 20, which is below the
	// lowest limit that a provider publishes.
	Rate float64
	// Backoff is the wait before the first retry. Zero is 250 ms.
	Backoff time.Duration
}

// Client sends requests to one origin: paced, retried, capped in size, and
// never redirected. It is safe for concurrent use.
type Client struct {
	config APIConfig
	http   *http.Client
	pace   *rate.Limiter
	calls  atomic.Int64
	// ahead is by how many nanoseconds our clock was last seen to be ahead.
	ahead atomic.Int64
}

// NewClient returns a client of the configured origin.
func NewClient(config APIConfig) *Client {
	// Razorpay's docs give the base with its version, and people paste that.
	config.URL = strings.TrimSuffix(strings.TrimRight(config.URL, "/"), "/v1")
	config.Rate, config.Backoff = cmp.Or(config.Rate, 20), cmp.Or(config.Backoff, 250*time.Millisecond)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = fetchers
	return &Client{config: config, pace: rate.NewLimiter(rate.Limit(config.Rate), fetchers), http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Live implements API.
func (c *Client) Live() bool { return c.config.Live }

// Calls implements API.
func (c *Client) Calls() int { return int(c.calls.Load()) }

// Now implements API.
func (c *Client) Now() time.Time { return time.Now().Add(-time.Duration(c.ahead.Load())) }

// Origin returns where the requests go.
func (c *Client) Origin() string { return c.config.URL }

// Request is a GET, or a POST if it has a form.
type Request struct {
	// Path is already escaped. PathTo builds one that ends in an ID.
	Path        string
	Query, Form url.Values
	Header      http.Header
}

// Reply is a JSON object that the provider answered with.
type Reply struct {
	gjson.Result
	Path string
	// Asked is before the provider got the request, by our clock and by its own.
	Asked time.Time
}

// Do sends a request until it succeeds or retrying is no use. Its errors hold
// no query, header or free text of the reply, which can echo a key.
func (c *Client) Do(ctx context.Context, request Request) (Reply, error) {
	started := time.Now()
	for attempt := 1; ; attempt++ {
		if err := c.pace.Wait(ctx); err != nil {
			return Reply{}, cmp.Or(ctx.Err(), err)
		}
		reply, err := c.send(ctx, request)
		if err == nil {
			c.pace.SetLimit(min(c.pace.Limit()*1.05, rate.Limit(c.config.Rate)))
			return reply, nil
		}
		wait := c.config.Backoff << (attempt - 1)
		wait = wait/2 + rand.N(wait)
		retry := !errors.Is(err, ErrMalformed) && time.Since(started) < requestTimeout
		if status, ok := errors.AsType[*StatusError](err); ok {
			retry, wait = status.retry && status.after <= maxWait, max(wait, status.after)
			if status.Status == http.StatusTooManyRequests {
				c.pace.SetLimit(max(c.pace.Limit()/2, rate.Limit(c.config.Rate/8)))
			}
		}
		if !retry || attempt == maxAttempts {
			return Reply{}, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

func (c *Client) send(ctx context.Context, r Request) (Reply, error) {
	method, target, form := http.MethodGet, c.config.URL+r.Path, io.Reader(nil)
	if len(r.Query) > 0 {
		target += "?" + r.Query.Encode()
	}
	if r.Form != nil {
		method, form = http.MethodPost, strings.NewReader(r.Form.Encode())
	}
	request, err := http.NewRequestWithContext(ctx, method, target, form)
	if err != nil {
		return Reply{}, transportError(r.Path, err)
	}
	for name, values := range r.Header {
		request.Header[name] = values
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "pledger")
	if r.Form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}

	c.calls.Add(1)
	sent := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, transportError(r.Path, err)
	}
	defer response.Body.Close()
	reply := Reply{Path: r.Path, Asked: asked(sent, response.Header)}
	var body strings.Builder
	body.Grow(int(min(max(response.ContentLength, 0), maxReplyBytes)))
	if _, err := io.Copy(&body, io.LimitReader(response.Body, maxReplyBytes+1)); err != nil {
		return Reply{}, transportError(r.Path, err)
	}
	reply.Result = gjson.Parse(body.String())
	switch {
	case response.StatusCode != http.StatusOK:
		return Reply{}, statusError(r.Path, response, reply.Result)
	case body.Len() > maxReplyBytes:
		return Reply{}, reply.Malformed("it is over 32 MiB")
	case !reply.IsObject() || !wellFormed(body.String()):
		return Reply{}, reply.Malformed("it is not a JSON object")
	}
	c.ahead.Store(int64(sent.Sub(reply.Asked)))
	return reply, nil
}

// asked dates a request. If our clock runs ahead of the provider's, its own
// counts: a read dated too late would override an event that followed it.
func asked(sent time.Time, header http.Header) time.Time {
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil && sent.Sub(theirs) >= time.Second {
		return theirs.Add(-time.Since(sent))
	}
	return sent
}

func transportError(path string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("%s got no answer: %w", path, err)
}

// StatusError is an answer other than 200.
type StatusError struct {
	Path   string
	Status int
	// Body is for telling one cause from another, and not for showing.
	Body gjson.Result

	retry bool
	after time.Duration
}

func statusError(path string, response *http.Response, body gjson.Result) *StatusError {
	e := &StatusError{Path: path, Status: response.StatusCode, Body: body}
	e.retry = e.Status == http.StatusTooManyRequests || e.Status == http.StatusRequestTimeout || e.Status == http.StatusConflict ||
		e.Status >= 500 && e.Status != http.StatusNotImplemented
	if told, err := strconv.ParseBool(response.Header.Get("Stripe-Should-Retry")); err == nil {
		e.retry = told || e.Status == http.StatusTooManyRequests
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(after, 64); err == nil {
		e.after = time.Duration(min(seconds, 1e6) * float64(time.Second))
	} else if at, err := http.ParseTime(after); err == nil {
		e.after = time.Until(at)
	}
	return e
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.Path, e.Status, http.StatusText(e.Status))
	for _, field := range []string{"error.code", "error.type", "name", "error"} {
		if code := e.Body.Get(field).Str; isCode(code) {
			text += " (" + code + ")"
			break
		}
	}
	switch {
	case e.Status == http.StatusUnauthorized:
		text += "; the key is wrong or revoked, so check this provider's credentials"
	case e.Status == http.StatusForbidden:
		text += "; give these credentials permission to read it"
	case e.Status/100 == 3:
		text += "; pledger follows no redirect, so check this provider's API URL"
	case e.retry:
		text += "; the next run tries again"
	}
	return text
}

// Is makes a 401 an ErrRefused.
func (e *StatusError) Is(target error) bool {
	return target == ErrRefused && e.Status == http.StatusUnauthorized
}

// isCode tells a provider's error code from text that may quote the request.
func isCode(s string) bool {
	return s != "" && len(s) <= 60 && (strings.Trim(s, "abcdefghijklmnopqrstuvwxyz_") == "" || strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "")
}

// HasStatus reports whether the provider answered with one of the statuses.
func HasStatus(err error, statuses ...int) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(statuses, e.Status)
}

// Lacking reports whether an error says that the account may not use a part of
// the API, or that there is no such part.
func Lacking(err error) bool {
	return HasStatus(err, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}
