package paypal

import (
	"errors"
	"testing"

	"pledger/provider"
)

func TestPayPalsOwnHostMustBeThatOfTheMode(t *testing.T) {
	for origin, modes := range map[string][2]bool{ // allowed in a sandbox, and live
		LiveAPIURL: {false, true}, SandboxAPIURL: {true, false}, "https://API.Sandbox.PayPal.com": {true, false}, "http://127.0.0.1:9000": {true, true},
	} {
		for i, allowed := range modes {
			if err := checkOrigin(origin, i == 1); errors.Is(err, provider.ErrRefused) == allowed {
				t.Errorf("%s with live=%v: %v", origin, i == 1, err)
			}
		}
	}
}
