package sim

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// What pledger must be configured with to accept simulated webhooks.
const (
	StripeSecret    = "whsec_simulated"
	RazorpaySecret  = "simulated-webhook-secret"
	PayPalWebhookID = "0SIMULATED0WEBHOOK"
)

const (
	certsPath   = "/v1/notifications/certs/"
	liveCert    = "CERT-51a11a7e-0000c0de-00000001"
	sandboxCert = "CERT-51a11a7e-0000c0de-00000002"
)

// Path returns the route that takes the event.
func (e Event) Path() string { return "/webhooks/" + string(e.Gift.Provider) }

// Sign sets the headers that the provider sends with body now. paypalURL is the
// origin that serves PayPal's certificate ([Server.PayPalURL]), and the others ignore it.
//
// Stripe's signature is good for five minutes. PayPal's never expires and costs
// about a millisecond, so a benchmark should make it beforehand.
func (e Event) Sign(h http.Header, body []byte, paypalURL string) {
	h.Set("Content-Type", "application/json")
	switch e.Gift.Provider {
	case Stripe:
		t := strconv.FormatInt(time.Now().Unix(), 10)
		h.Set("Stripe-Signature", "t="+t+",v1="+hexMAC(StripeSecret, t+".", body))
	case Razorpay:
		h.Set("X-Razorpay-Signature", hexMAC(RazorpaySecret, "", body))
		h.Set("X-Razorpay-Event-Id", e.ID())
	case PayPal:
		id, sent := rand.Text(), time.Now().UTC().Format(time.RFC3339)
		digest := sha256.Sum256(fmt.Appendf(nil, "%s|%s|%s|%d", id, sent, PayPalWebhookID, crc32.ChecksumIEEE(body)))
		h.Set("Paypal-Transmission-Id", id)
		h.Set("Paypal-Transmission-Time", sent)
		h.Set("Paypal-Transmission-Sig", base64.StdEncoding.EncodeToString(must(rsa.SignPKCS1v15(nil, paypalKeys().key, crypto.SHA256, digest[:]))))
		h.Set("Paypal-Cert-Url", paypalURL+certsPath+either(e.Gift.Live, liveCert, sandboxCert))
		h.Set("Paypal-Auth-Algo", "SHA256withRSA")
		h.Set("Paypal-Auth-Version", "v2")
	}
}

func hexMAC(secret, prefix string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// PayPalCA returns, as PEM, the root that --paypal-ca-file must hold. It is new in each process.
func PayPalCA() []byte { return paypalKeys().root }

// WritePayPalCA writes PayPalCA to a file in dir, and returns its path.
func WritePayPalCA(dir string) (string, error) {
	path := filepath.Join(dir, "simulated-paypal-ca.pem")
	return path, os.WriteFile(path, PayPalCA(), 0o600)
}

type authority struct {
	key    *rsa.PrivateKey
	root   []byte
	leaves map[string][]byte
}

// paypalKeys uses one key for the root and both leaves, because making one is slow.
var paypalKeys = sync.OnceValue(func() authority {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Simulated root"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certify := func(c *x509.Certificate) []byte {
		c.NotBefore, c.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
		der := must(x509.CreateCertificate(rand.Reader, c, root, &key.PublicKey, key))
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	leaf := func(host string) []byte {
		return certify(&x509.Certificate{
			Subject: pkix.Name{CommonName: host, Organization: []string{"PayPal, Inc."}}, DNSNames: []string{host},
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		})
	}
	return authority{key, certify(root), map[string][]byte{
		liveCert:    leaf("messageverificationcerts.paypal.com"),
		sandboxCert: leaf("messageverificationcerts.sandbox.paypal.com"),
	}}
})

// must is for calls that fail only if this package passes them nonsense.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
