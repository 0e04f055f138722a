package app

import (
	"slices"

	"pledger/ingest"
	"pledger/provider"
	"pledger/provider/paypal"
	"pledger/provider/razorpay"
	"pledger/provider/stripe"
)

// Providers are the settings that turn each provider's webhooks on.
type Providers struct {
	StripeWebhookSecret   []string `placeholder:"SECRET" help:"Stripe's signing secret. Give several, with commas, while you rotate."`
	RazorpayWebhookSecret []string `placeholder:"SECRET" help:"Razorpay's webhook secret. Give several, with commas, while you rotate."`
	PaypalWebhookID       string   `name:"paypal-webhook-id" placeholder:"ID" help:"The ID of the webhook in your PayPal app."`
	PaypalAPIURL          string   `name:"paypal-api-url" placeholder:"URL" help:"Origin of PayPal's API, if not PayPal's own. Certificates may also come from it."`
	PaypalCAFile          string   `name:"paypal-ca-file" placeholder:"PEM" help:"Roots for PayPal's signing certificate, in place of the system's."`
	TestMode              []string `placeholder:"PROVIDER" help:"The providers whose account is a sandbox."`
}

// providers has one line for each provider: its reader, and its verifier, which
// is nil if the settings do not turn its webhooks on.
var providers = []struct {
	provider.Reader
	verifier func(*Providers) (provider.Verifier, error)
}{
	{stripe.Reader{}, func(p *Providers) (provider.Verifier, error) {
		if len(p.StripeWebhookSecret) == 0 {
			return nil, nil
		}
		return stripe.NewVerifier(p.StripeWebhookSecret), nil
	}},
	{paypal.Reader{}, func(p *Providers) (provider.Verifier, error) {
		if p.PaypalWebhookID == "" {
			return nil, nil
		}
		return paypal.NewVerifier(paypal.VerifierConfig{
			WebhookID: p.PaypalWebhookID, TestMode: p.sandbox(paypal.Reader{}.Name()), APIURL: p.PaypalAPIURL, CAFile: p.PaypalCAFile,
		})
	}},
	{razorpay.Reader{}, func(p *Providers) (provider.Verifier, error) {
		if len(p.RazorpayWebhookSecret) == 0 {
			return nil, nil
		}
		return razorpay.NewVerifier(p.RazorpayWebhookSecret), nil
	}},
}

// Readers returns the reader of every provider that this release knows.
func Readers() (readers []provider.Reader) {
	for _, p := range providers {
		readers = append(readers, p.Reader)
	}
	return readers
}

func providerNames() (names []string) {
	for _, p := range providers {
		names = append(names, p.Name())
	}
	return names
}

func (p *Providers) sandbox(name string) bool { return slices.Contains(p.TestMode, name) }

func (p *Providers) check() (err error) {
	trim(&p.PaypalWebhookID, &p.PaypalAPIURL, &p.PaypalCAFile)
	p.StripeWebhookSecret, p.RazorpayWebhookSecret = tidy(p.StripeWebhookSecret), tidy(p.RazorpayWebhookSecret)
	p.TestMode, err = choices("--test-mode", p.TestMode, providerNames())
	return err
}

// endpoints returns the providers whose webhooks are turned on.
func (p *Providers) endpoints() (endpoints []ingest.Endpoint, err error) {
	for _, known := range providers {
		verifier, err := known.verifier(p)
		if err != nil {
			return nil, badSetting("%v", err)
		}
		if verifier != nil {
			endpoints = append(endpoints, ingest.Endpoint{Reader: known.Reader, Verifier: verifier, TestMode: p.sandbox(known.Name())})
		}
	}
	return endpoints, nil
}

var errNoProvider = badSetting(`no provider is configured. Set at least one of:
  --stripe-webhook-secret    (PLEDGER_STRIPE_WEBHOOK_SECRET)
  --paypal-webhook-id        (PLEDGER_PAYPAL_WEBHOOK_ID)
  --razorpay-webhook-secret  (PLEDGER_RAZORPAY_WEBHOOK_SECRET)
or leave ingest out of --roles. To look around without an account, run: pledger demo`)
