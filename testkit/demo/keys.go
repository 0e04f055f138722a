package demo

import (
	"slices"

	"pledger/app"
	"pledger/testkit/sim"
)

// Authorize gives settings the keys of a world's providers. A reconciliation
// then runs when it is asked for, as fast as the simulated APIs answer.
func Authorize(s *app.Settings, w *sim.World, providers *sim.Server) {
	s.ReconcileEvery, s.ReconcileRate = 0, 1e6
	for _, p := range w.Config.Providers {
		sandbox := slices.Contains(w.Config.TestMode, p)
		switch p {
		case sim.Stripe:
			if s.StripeAPIURL, s.StripeAPIKey = providers.StripeURL, sim.StripeKey; sandbox {
				s.StripeAPIKey = sim.StripeTestKey
			}
		case sim.PayPal:
			s.PaypalAPIURL, s.PaypalClientID, s.PaypalClientSecret = providers.PayPalURL, sim.PayPalClientID, sim.PayPalClientSecret
		case sim.Razorpay:
			if s.RazorpayAPIURL, s.RazorpayKeyID, s.RazorpayKeySecret = providers.RazorpayURL, sim.RazorpayKeyID, sim.RazorpayKeySecret; sandbox {
				s.RazorpayKeyID = sim.RazorpayTestKeyID
			}
		}
	}
}
