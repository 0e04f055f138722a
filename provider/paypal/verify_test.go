package paypal_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pledger/provider"
	"pledger/provider/paypal"
)

const (
	certs       = "/v1/notifications/certs/"
	liveURL     = "https://api.paypal.com" + certs + "CERT-1"
	liveName    = "messageverificationcerts.paypal.com"
	sandboxURL  = "https://api.sandbox.paypal.com" + certs + "CERT-1"
	sandboxName = "messageverificationcerts.sandbox.paypal.com"
)

var (
	today = time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)
	body  = []byte(`{"id":"WH-1"}`)
	// keys[0] is PayPal's and its authorities'; keys[1] is a stranger's.
	keys = [2]*rsa.PrivateKey{must(rsa.GenerateKey(rand.Reader, 2048)), must(rsa.GenerateKey(rand.Reader, 2048))}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// certify returns a certificate in PEM. An authority's name has no dot.
func certify(name, issuer string, key *rsa.PrivateKey) []byte {
	c := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: today.AddDate(0, -1, 0), NotAfter: today.AddDate(1, 0, 0), BasicConstraintsValid: true}
	if c.IsCA = !strings.Contains(name, "."); !c.IsCA {
		c.DNSNames = []string{name}
	}
	der := must(x509.CreateCertificate(rand.Reader, c, &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}, &key.PublicKey, key))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func signed(source string, key *rsa.PrivateKey) http.Header {
	digest := sha256.Sum256(fmt.Appendf(nil, "t1|2020-01-01T00:00:00Z|HOOK|%d", crc32.ChecksumIEEE(body)))
	return http.Header{
		"Paypal-Transmission-Id": {"t1"}, "Paypal-Transmission-Time": {"2020-01-01T00:00:00Z"}, "Paypal-Cert-Url": {source},
		"Paypal-Transmission-Sig": {base64.StdEncoding.EncodeToString(must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])))},
	}
}

// network answers every request in memory, so no test can reach a real host.
type network struct {
	status int
	reply  []byte
	delay  time.Duration
	calls  atomic.Int32
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	n.calls.Add(1)
	select {
	case <-time.After(n.delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: n.status, Header: http.Header{"Location": {liveURL + "2"}}, Body: io.NopCloser(bytes.NewReader(n.reply))}, nil
}

func serving(chain ...[]byte) *network {
	return &network{status: http.StatusOK, reply: bytes.Join(chain, nil)}
}

func verifier(t *testing.T, n *network, config paypal.VerifierConfig) *paypal.Verifier {
	config.WebhookID, config.Transport, config.CAFile = "HOOK", n, filepath.Join(t.TempDir(), "ca.pem")
	if config.Now == nil {
		config.Now = func() time.Time { return today }
	}
	// As a Windows editor saves it.
	saved := "\uFEFF" + strings.ReplaceAll(string(certify("root", "root", keys[0])), "\n", "\r\n")
	if err := os.WriteFile(config.CAFile, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(paypal.NewVerifier(config))
}

func answer(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, provider.ErrUnavailable):
		return http.StatusServiceUnavailable
	}
	return http.StatusUnauthorized
}

func TestCertificates(t *testing.T) {
	live, sandbox := certify(liveName, "root", keys[0]), certify(sandboxName, "root", keys[0])
	for name, c := range map[string]struct {
		network  *network
		source   string
		key      int
		testMode bool
		want     int
	}{
		"live":                      {serving(live), liveURL, 0, false, 200},
		"live in test mode":         {serving(live), liveURL, 0, true, 200},
		"sandbox":                   {serving(sandbox), sandboxURL, 0, true, 200},
		"sandbox in live mode":      {serving(sandbox), liveURL, 0, false, 401},
		"with its intermediate":     {serving(certify(liveName, "middle", keys[0]), certify("middle", "root", keys[0])), liveURL, 0, false, 200},
		"without its intermediate":  {serving(certify(liveName, "middle", keys[0])), liveURL, 0, false, 401},
		"with a root of its own":    {serving(certify(liveName, "root", keys[1]), certify("root", "root", keys[1])), liveURL, 1, false, 401},
		"for another name":          {serving(certify("www.paypal.com", "root", keys[0])), liveURL, 0, false, 401},
		"signed with another's key": {serving(live), liveURL, 1, false, 401},
		"a redirect":                {&network{status: http.StatusFound, reply: live}, liveURL, 0, false, 503},
		"an outage":                 {&network{status: http.StatusBadGateway}, liveURL, 0, false, 503},
		"a proxy's page":            {serving([]byte("<html>")), liveURL, 0, false, 503},
		"too large":                 {serving(live, make([]byte, 1<<20)), liveURL, 0, false, 503},
	} {
		err := verifier(t, c.network, paypal.VerifierConfig{TestMode: c.testMode}).Verify(t.Context(), signed(c.source, keys[c.key]), body)
		if answer(err) != c.want || c.network.calls.Load() != 1 {
			t.Errorf("%s: got %v after %d fetches, want %d", name, err, c.network.calls.Load(), c.want)
		}
	}
}

func TestOnlyAllowedURLsAreFetched(t *testing.T) {
	n := serving(certify(liveName, "root", keys[0]))
	v := verifier(t, n, paypal.VerifierConfig{APIURL: "http://paypal.example:81/"})
	for _, source := range []string{
		sandboxURL, "http://api.paypal.com" + certs + "C", "https://api.paypal.com:443" + certs + "C", "https://api.paypal.com.example" + certs + "C",
		"https://api.paypal.com@other.example" + certs + "C", "https://user@api.paypal.com" + certs + "C", "https://api.paypal.com/C", liveURL + "?x", liveURL + "#x",
		liveURL + "/../../x", "https://api.paypal.com" + certs + "..", "https://api.paypal.com" + certs + "%2e", "http://paypal.example:811" + certs + "C",
	} {
		if err := v.Verify(t.Context(), signed(source, keys[0]), body); answer(err) != 401 || n.calls.Load() > 0 {
			t.Fatalf("%s: got %v after %d fetches", source, err, n.calls.Load())
		}
	}
	if err := v.Verify(t.Context(), signed("http://paypal.example:81"+certs+"C", keys[0]), body); err != nil {
		t.Error(err)
	}
}

func TestOneFetchServesAllUntilTheCertificateExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, header, now := serving(certify(liveName, "root", keys[0])), signed(liveURL, keys[0]), today
		v := verifier(t, n, paypal.VerifierConfig{Now: func() time.Time { return now }})
		burst := func(want int, fetches int32) {
			t.Helper()
			var group sync.WaitGroup
			start := time.Now()
			for range 50 {
				group.Go(func() {
					if err := v.Verify(t.Context(), header, body); answer(err) != want {
						t.Errorf("got %v, want %d", err, want)
					}
				})
			}
			if group.Wait(); n.calls.Load() != fetches || time.Since(start) > 3*time.Second {
				t.Errorf("%d fetches in %v, want %d", n.calls.Load(), time.Since(start), fetches)
			}
		}
		n.delay = time.Hour
		burst(503, 1)
		n.delay = time.Second
		burst(200, 2)
		burst(200, 2)
		now = today.AddDate(1, 0, 1)
		burst(401, 3)
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	const urls = 100
	n, header := serving(certify(liveName, "root", keys[0])), signed("", keys[0])
	v := verifier(t, n, paypal.VerifierConfig{})
	for i := range 2 * urls {
		header.Set("Paypal-Cert-Url", fmt.Sprint(liveURL, i%urls))
		if err := v.Verify(t.Context(), header, body); err != nil {
			t.Fatal(err)
		}
	}
	if n.calls.Load() == urls {
		t.Errorf("it kept all %d", urls)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, config := range map[string]paypal.VerifierConfig{
		"--paypal-webhook-id is empty": {WebhookID: " "},
		"simulator":                    {WebhookID: "WEBHOOK_ID"},
		"--paypal-api-url":             {WebhookID: "HOOK", APIURL: "api.example"},
		"--paypal-ca-file: open":       {WebhookID: "HOOK", CAFile: filepath.Join(t.TempDir(), "none")},
		"holds no certificate":         {WebhookID: "HOOK", CAFile: os.DevNull},
	} {
		if _, err := paypal.NewVerifier(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
