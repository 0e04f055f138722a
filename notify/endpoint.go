package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// postTimeout is the shortest that Standard Webhooks recommends.
const postTimeout = 15 * time.Second

// Endpoint is where notices are POSTed.
type Endpoint struct {
	// Connections is how many POSTs may be in flight.
	Connections int

	url    *url.URL
	signer *webhooks.Webhook
	// An http.Client would follow redirects, and put the URL in its errors.
	transport *http.Transport
}

// NewEndpoint returns an endpoint whose notices are signed with a key.
func NewEndpoint(target *url.URL, key []byte, connections int) (*Endpoint, error) {
	signer, err := webhooks.NewWebhookRaw(key)
	return &Endpoint{Connections: connections, url: target, signer: signer, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: connections, MaxResponseHeaderBytes: 64 << 10, WriteBufferSize: 16 << 10,
		// Shorter than servers' own limits, which would close a connection under a POST.
		IdleConnTimeout: time.Second,
	}}, err
}

// post makes one attempt. Its error holds nothing of the URL but the host, and
// nothing of the answer but its status. Wait is what a Retry-After header asks for.
func (e *Endpoint) post(ctx context.Context, id string, body []byte) (wait time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := e.request(ctx, id, body)
	if err != nil {
		return 0, err
	}
	response, err := e.transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return 0, fmt.Errorf("the endpoint gave no answer within %s", postTimeout)
	} else if err != nil {
		return 0, fmt.Errorf("the endpoint gave no answer: %.200w", err)
	}
	defer response.Body.Close()
	// Reading the body frees the connection, but the status has settled the matter.
	defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	switch response.StatusCode / 100 {
	case 2:
		return 0, nil
	case 3:
		return 0, fmt.Errorf("the endpoint answered %d, and pledger follows no redirect; set --notify-url to the final address", response.StatusCode)
	}
	return retryAfter(response.Header.Get("Retry-After")), fmt.Errorf("the endpoint answered %d", response.StatusCode)
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(header, 10, 32) // zero if it is no number
	return time.Duration(seconds) * time.Second
}

func (e *Endpoint) request(ctx context.Context, id string, body []byte) (*http.Request, error) {
	at := time.Now()
	signature, err := e.signer.Sign(id, at, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL, request.Header = e.url, http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"pledger"},
		// In lower case, as the specification writes them.
		webhooks.HeaderWebhookID:        {id},
		webhooks.HeaderWebhookTimestamp: {strconv.FormatInt(at.Unix(), 10)},
		webhooks.HeaderWebhookSignature: {signature},
	}
	if user := e.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}
