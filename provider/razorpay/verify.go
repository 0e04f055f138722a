package razorpay

import (
	"context"
	"errors"
	"net/http"

	"pledger/provider/internal/mac"
)

var (
	errUnsigned = errors.New("the X-Razorpay-Signature header is missing; set a secret on the webhook in Razorpay's dashboard")
	errForged   = errors.New("the signature matches no configured secret; check --razorpay-webhook-secret against the webhook's secret, which is not the API key's")
)

// Verifier checks Razorpay's signatures. They cover no time, so none is stale.
type Verifier struct{ keys mac.Keys }

// NewVerifier accepts deliveries signed with any of the secrets.
func NewVerifier(secrets []string) *Verifier { return &Verifier{keys: mac.New(secrets)} }

// Verify implements provider.Verifier.
func (v *Verifier) Verify(_ context.Context, header http.Header, body []byte) error {
	switch signature := header.Get("X-Razorpay-Signature"); {
	case signature == "":
		return errUnsigned
	case !v.keys.Signed("", body, signature):
		return errForged
	}
	return nil
}
