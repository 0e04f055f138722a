package stripe_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"
	"time"

	"pledger/provider/stripe"
)

func TestVerify(t *testing.T) {
	const now, body = 1700000000, `{"id":"evt_1"}`
	sign := func(secret string, at int) string {
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%d.%s", at, body)
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	header := func(at int, rest string) string { return fmt.Sprintf("t=%d,%s", at, rest) }
	v := stripe.NewVerifier([]string{"whsec_new", " whsec_old\r\n", ""})
	v.Now = func() time.Time { return time.Unix(now, 0) }
	for name, c := range map[string]struct {
		header string
		ok     bool
	}{
		"current secret":     {header(now, "v1="+sign("whsec_new", now)), true},
		"previous secret":    {header(now, "v1="+sign("whsec_old", now)), true},
		"one of several":     {header(now, "v1=zz,v1="+sign("other", now)+",v1="+sign("whsec_new", now)+",v0=00"), true},
		"five minutes old":   {header(now-300, "v1="+sign("whsec_new", now-300)), true},
		"our clock is slow":  {header(now+900, "v1="+sign("whsec_new", now+900)), true},
		"older":              {header(now-301, "v1="+sign("whsec_new", now-301)), false},
		"time replaced":      {header(now, "v1="+sign("whsec_new", now-900)), false},
		"second time added":  {header(now-900, "v1="+sign("whsec_new", now-900)+",t=1700000000"), false},
		"another secret":     {header(now, "v1="+sign("other", now)), false},
		"the empty secret":   {header(now, "v1="+sign("", now)), false},
		"another scheme":     {header(now, "v0="+sign("whsec_new", now)), false},
		"signature cut off":  {header(now, "v1="+sign("whsec_new", now)[:32]), false},
		"signature is empty": {header(now, "v1="), false},
		"no time":            {"v1=" + sign("whsec_new", now), false},
	} {
		if err := v.Verify(t.Context(), http.Header{"Stripe-Signature": {c.header}}, []byte(body)); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
