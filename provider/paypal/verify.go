package paypal

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// simulatorID is the webhook ID for which PayPal's simulator signs anyone's events.
const simulatorID = "WEBHOOK_ID"

var (
	errUnsigned  = errors.New("a Paypal-Transmission-Id, -Time or -Sig header or Paypal-Cert-Url is missing or malformed")
	errAlgorithm = errors.New("the Paypal-Auth-Algo header is not SHA256withRSA")
	errForged    = errors.New("the signature does not match; check --paypal-webhook-id against the ID of this URL's webhook")
)

// VerifierConfig is what a Verifier needs.
type VerifierConfig struct {
	// WebhookID is the ID that PayPal gave the webhook.
	WebhookID string
	// TestMode also accepts the sandbox's certificates.
	TestMode bool
	// APIURL optionally gives one more origin to fetch certificates from.
	APIURL string
	// CAFile optionally holds, in PEM, the roots to trust in place of the system's.
	CAFile string

	// Now and Transport optionally replace the clock and the network.
	Now       func() time.Time
	Transport http.RoundTripper
}

// Verifier checks PayPal's signatures offline. They are never stale: a retry
// may keep the time of the first attempt.
type Verifier struct {
	webhookID    string
	certificates *certificates
}

// NewVerifier fails, naming the setting, if the configuration is not safe.
func NewVerifier(config VerifierConfig) (*Verifier, error) {
	id := strings.TrimSpace(config.WebhookID)
	switch {
	case id == "":
		return nil, errors.New("--paypal-webhook-id is empty; copy it from the webhook's page in PayPal's dashboard")
	case id == simulatorID && !config.TestMode:
		return nil, errors.New("--paypal-webhook-id is " + simulatorID + ", for which PayPal's simulator signs anyone's events; " +
			"give the webhook's own ID, or add --test-mode paypal")
	}
	c := newCertificates(config)
	if config.APIURL != "" {
		u, err := url.Parse(strings.TrimSpace(config.APIURL))
		if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, errors.New("--paypal-api-url must be an origin such as https://api-m.paypal.com")
		}
		c.origins = append(c.origins, u.Scheme+"://"+u.Host)
	}
	if config.CAFile != "" {
		pem, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--paypal-ca-file: %w", err)
		}
		c.roots = x509.NewCertPool()
		if !c.roots.AppendCertsFromPEM([]byte(strings.ReplaceAll(string(pem), "\uFEFF", ""))) {
			return nil, fmt.Errorf("--paypal-ca-file: %s holds no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----", config.CAFile)
		}
	}
	return &Verifier{webhookID: id, certificates: c}, nil
}

// Verify implements provider.Verifier. Its errors never quote a header: with
// one genuine signature, other bodies of the same CRC can be forged.
func (v *Verifier) Verify(ctx context.Context, header http.Header, body []byte) error {
	id, sent, source := header.Get("Paypal-Transmission-Id"), header.Get("Paypal-Transmission-Time"), header.Get("Paypal-Cert-Url")
	signature, err := base64.StdEncoding.DecodeString(header.Get("Paypal-Transmission-Sig"))
	if err != nil || len(signature) == 0 || id == "" || sent == "" || source == "" {
		return errUnsigned
	}
	if algorithm := header.Get("Paypal-Auth-Algo"); algorithm != "" && !strings.EqualFold(algorithm, "SHA256withRSA") {
		return errAlgorithm
	}
	key, err := v.certificates.key(ctx, source)
	if err != nil {
		return err
	}
	signed := id + "|" + sent + "|" + v.webhookID + "|" + strconv.FormatUint(uint64(crc32.ChecksumIEEE(body)), 10)
	digest := sha256.Sum256([]byte(signed))
	if rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) != nil {
		return errForged
	}
	return nil
}
