package stripe

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pledger/provider/internal/mac"
)

// tolerance is how old a signature may be. Stripe signs each retry afresh.
const tolerance = 5 * time.Minute

var (
	errUnsigned = errors.New("the Stripe-Signature header is missing, or lacks its t or v1")
	errForged   = errors.New("the signature matches no configured secret; check --stripe-webhook-secret against this endpoint's signing secret")
	errStale    = errors.New("the signature is older than 5 minutes; if Stripe has just sent it, check this machine's clock")
)

// Verifier checks Stripe's signatures.
type Verifier struct {
	// Now is the clock. Replace it only before the first use.
	Now  func() time.Time
	keys mac.Keys
}

// NewVerifier accepts deliveries signed with any of the secrets.
func NewVerifier(secrets []string) *Verifier {
	return &Verifier{Now: time.Now, keys: mac.New(secrets)}
}

// Verify implements provider.Verifier.
func (v *Verifier) Verify(_ context.Context, header http.Header, body []byte) error {
	var stamp string
	signatures := make([]string, 0, 4)
	for item := range strings.SplitSeq(header.Get("Stripe-Signature"), ",") {
		switch scheme, value, _ := strings.Cut(strings.TrimSpace(item), "="); scheme {
		case "t":
			stamp = value
		case "v1":
			signatures = append(signatures, value)
		}
	}
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	switch {
	case err != nil || len(signatures) == 0:
		return errUnsigned
	case !v.keys.Signed(stamp+".", body, signatures...):
		return errForged
	case seconds < v.Now().Add(-tolerance).Unix():
		return errStale
	}
	return nil
}
