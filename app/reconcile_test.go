package app

import (
	"strings"
	"testing"
)

func TestBadReconciliationSettingsNameTheirFlag(t *testing.T) {
	for want, change := range map[string]func(*Settings){
		"--paypal-client-id needs --paypal-client-secret": func(s *Settings) { s.PaypalClientID = "id" },
		"--razorpay-key-secret needs --razorpay-key-id":   func(s *Settings) { s.RazorpayKeySecret, s.RazorpayKeyID = "hunter2", " " },
		"--stripe-api-key holds a character":              func(s *Settings) { s.StripeAPIKey = "hunter2\u200b" },
		"--stripe-api-url":                                func(s *Settings) { s.StripeAPIKey, s.StripeAPIURL = "key", "127.0.0.1:1" },
		"--razorpay-api-url": func(s *Settings) {
			s.RazorpayKeyID, s.RazorpayKeySecret, s.RazorpayAPIURL = "id", "key", "http://id:hunter2@127.0.0.1:1"
		},
		"--reconcile-every": func(s *Settings) { s.ReconcileEvery = -1 },
		"--reconcile-rate":  func(s *Settings) { s.ReconcileRate = 0 },
	} {
		s := Defaults()
		change(&s)
		if err := s.check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for origin, safe := range map[string]bool{"https://example.org": true, "http://localhost:1/": true, "http://[::1]:1": true, "http://example.org": false} {
		if safeOrigin(origin) != safe {
			t.Errorf("%s: safe is %v", origin, !safe)
		}
	}
}
