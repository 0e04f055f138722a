package demo

import (
	"pledger/app"
	"pledger/testkit/sim"
)

// Accept changes settings so that the service takes a simulated world's
// webhooks, from all three providers. It writes PayPal's root certificate into dir.
func Accept(s *app.Settings, w *sim.World, providers *sim.Server, dir string) (err error) {
	s.StripeWebhookSecret, s.RazorpayWebhookSecret = []string{sim.StripeSecret}, []string{sim.RazorpaySecret}
	s.PaypalWebhookID, s.PaypalAPIURL = sim.PayPalWebhookID, providers.PayPalURL
	for _, p := range w.Config.TestMode {
		s.TestMode = append(s.TestMode, string(p))
	}
	s.PaypalCAFile, err = sim.WritePayPalCA(dir)
	return err
}
