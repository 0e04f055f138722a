package paypal

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"pledger/provider"
)

// Anyone can name a certificate's URL, so all that it can cost is bounded.
const (
	fetchTimeout    = 2500 * time.Millisecond
	maxFetches      = 16
	maxChainBytes   = 64 << 10
	maxCertificates = 64
)

var certificatePath = regexp.MustCompile(`^/v1/notifications/certs/[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

var (
	errSource = errors.New("the Paypal-Cert-Url header is not the address of a PayPal certificate; a sandbox's needs --test-mode paypal")
	errName   = errors.New("the certificate is not one that PayPal signs webhooks with; a sandbox's needs --test-mode paypal")
)

// certificates fetches, checks and caches the certificates that PayPal signs with.
type certificates struct {
	origins, names []string
	roots          *x509.CertPool // nil for the system's
	now            func() time.Time
	client         http.Client

	flights singleflight.Group
	fetches chan struct{}
	mu      sync.RWMutex
	trusted map[string]certificate // by URL
}

type certificate struct {
	key     *rsa.PublicKey
	expires time.Time
}

func newCertificates(config VerifierConfig) *certificates {
	c := &certificates{
		origins: []string{"https://api.paypal.com", "https://api-m.paypal.com"},
		names:   []string{"messageverificationcerts.paypal.com"},
		now:     config.Now,
		client: http.Client{
			Transport: config.Transport, Timeout: fetchTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		fetches: make(chan struct{}, maxFetches),
		trusted: map[string]certificate{},
	}
	if c.now == nil {
		c.now = time.Now
	}
	if config.TestMode {
		c.origins = append(c.origins, "https://api.sandbox.paypal.com", "https://api-m.sandbox.paypal.com")
		c.names = append(c.names, "messageverificationcerts.sandbox.paypal.com")
	}
	return c
}

// key returns the key of the certificate at a URL, if both can be trusted.
func (c *certificates) key(ctx context.Context, source string) (*rsa.PublicKey, error) {
	if key := c.cached(source); key != nil {
		return key, nil
	}
	if !c.allows(source) {
		return nil, errSource
	}
	// The fetch serves every waiting delivery, so no one delivery may cancel it.
	select {
	case result := <-c.flights.DoChan(source, func() (any, error) { return c.load(source) }):
		key, _ := result.Val.(*rsa.PublicKey)
		return key, result.Err
	case <-ctx.Done():
		return nil, unavailable("took too long")
	}
}

func (c *certificates) cached(source string) *rsa.PublicKey {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if known := c.trusted[source]; c.now().Before(known.expires) {
		return known.key
	}
	return nil
}

// allows compares text, so that no URL parser's leniency can widen the match.
func (c *certificates) allows(source string) bool {
	return slices.ContainsFunc(c.origins, func(origin string) bool {
		path, ok := strings.CutPrefix(source, origin)
		return ok && certificatePath.MatchString(path)
	})
}

func (c *certificates) load(source string) (*rsa.PublicKey, error) {
	if key := c.cached(source); key != nil {
		return key, nil
	}
	chain, err := c.fetch(source)
	if err != nil {
		return nil, err
	}
	checked, err := c.check(chain)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.trusted {
		if len(c.trusted) < maxCertificates {
			break
		}
		delete(c.trusted, other)
	}
	c.trusted[source] = checked
	return checked.key, nil
}

func unavailable(why string) error {
	return fmt.Errorf("%w: fetching PayPal's certificate %s", provider.ErrUnavailable, why)
}

func (c *certificates) fetch(source string) (chain []*x509.Certificate, err error) {
	select {
	case c.fetches <- struct{}{}:
		defer func() { <-c.fetches }()
	default:
		return nil, unavailable("must wait for other fetches")
	}
	reply, err := c.client.Get(source)
	if err != nil {
		return nil, unavailable("failed or timed out; check that this machine can reach PayPal")
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, unavailable(fmt.Sprintf("gave status %d", reply.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxChainBytes+1))
	if err != nil || len(data) > maxChainBytes {
		return nil, unavailable("gave a reply that was cut short or too large")
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if parsed, err := x509.ParseCertificate(block.Bytes); err == nil {
			chain = append(chain, parsed)
		}
	}
	if len(chain) == 0 {
		return nil, unavailable("gave something else")
	}
	return chain, nil
}

func (c *certificates) check(chain []*x509.Certificate) (certificate, error) {
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, issuer := range chain[1:] {
		intermediates.AddCert(issuer)
	}
	paths, err := leaf.Verify(x509.VerifyOptions{Roots: c.roots, Intermediates: intermediates, CurrentTime: c.now()})
	if err != nil {
		return certificate{}, fmt.Errorf("the certificate is not trusted (see --paypal-ca-file): %w", err)
	}
	names := leaf.DNSNames
	if len(names) == 0 {
		names = []string{leaf.Subject.CommonName}
	}
	key, isRSA := leaf.PublicKey.(*rsa.PublicKey)
	if !isRSA || !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.names, strings.ToLower(name)) }) {
		return certificate{}, errName
	}
	soonest := slices.MinFunc(paths[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return certificate{key, soonest.NotAfter}, nil
}
