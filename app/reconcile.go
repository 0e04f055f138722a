package app

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"pledger/provider"
	"pledger/provider/paypal"
	"pledger/provider/razorpay"
	"pledger/provider/stripe"
	"pledger/reconcile"
	"pledger/topics"
	"pledger/views"
	"pledger/web"
)

// Reconciliation holds the credentials that turn each provider's reconciliation on.
type Reconciliation struct {
	StripeAPIKey       string        `name:"stripe-api-key" placeholder:"KEY" help:"Stripe's API key. A restricted key that can only read will do."`
	PaypalClientID     string        `name:"paypal-client-id" placeholder:"ID" help:"Client ID of the PayPal app that has the webhook."`
	PaypalClientSecret string        `name:"paypal-client-secret" placeholder:"SECRET" help:"That app's secret."`
	RazorpayKeyID      string        `name:"razorpay-key-id" placeholder:"ID" help:"Razorpay's key ID."`
	RazorpayKeySecret  string        `name:"razorpay-key-secret" placeholder:"SECRET" help:"That key's secret, which is not the webhook's."`
	StripeAPIURL       string        `name:"stripe-api-url" placeholder:"URL" help:"Origin of Stripe's API, if not Stripe's own."`
	RazorpayAPIURL     string        `name:"razorpay-api-url" placeholder:"URL" help:"Origin of Razorpay's API, if not Razorpay's own."`
	ReconcileEvery     time.Duration `default:"1h" help:"Time between reconciliations. 0 leaves them to 'pledger reconcile'."`
	ReconcileRate      float64       `default:"20" help:"The most requests a second to each provider."`
	ReconcileBackoff   time.Duration `default:"250ms" hidden:"" help:"Wait before the first retry of a request to a provider."`
}

// credential is the settings of one provider's API, with the names of their flags.
type credential struct {
	provider string
	flags    []string
	values   []string
	origin   string
	newAPI   func(provider.APIConfig) provider.API
}

func (s *Settings) credentials() []credential {
	return []credential{
		{stripe.Name, []string{"--stripe-api-key"}, []string{s.StripeAPIKey}, s.StripeAPIURL, func(c provider.APIConfig) provider.API {
			return stripe.NewAPI(c, s.StripeAPIKey)
		}},
		{paypal.Name, []string{"--paypal-client-id", "--paypal-client-secret"}, []string{s.PaypalClientID, s.PaypalClientSecret}, s.PaypalAPIURL,
			func(c provider.APIConfig) provider.API {
				return paypal.NewAPI(c, s.PaypalClientID, s.PaypalClientSecret)
			}},
		{razorpay.Name, []string{"--razorpay-key-id", "--razorpay-key-secret"}, []string{s.RazorpayKeyID, s.RazorpayKeySecret}, s.RazorpayAPIURL,
			func(c provider.APIConfig) provider.API {
				return razorpay.NewAPI(c, s.RazorpayKeyID, s.RazorpayKeySecret)
			}},
	}
}

func (s *Settings) checkReconciliation() error {
	trim(&s.StripeAPIKey, &s.PaypalClientID, &s.PaypalClientSecret, &s.RazorpayKeyID, &s.RazorpayKeySecret, &s.StripeAPIURL, &s.RazorpayAPIURL)
	switch {
	case s.ReconcileEvery < 0:
		return badSetting("--reconcile-every must be 0 or a time such as 1h, not %s", s.ReconcileEvery)
	case !(s.ReconcileRate >= 0.1):
		return badSetting("--reconcile-rate must be 0.1 or more, not %v", s.ReconcileRate)
	case s.ReconcileBackoff <= 0:
		return badSetting("--reconcile-backoff must be more than 0")
	}
	for _, c := range s.credentials() {
		if strings.Join(c.values, "") == "" {
			continue
		}
		for i, value := range c.values {
			if value == "" {
				return badSetting("%s needs %s beside it", c.flags[1-i], c.flags[i])
			}
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
				return badSetting("%s holds a character that no key has; copy it again", c.flags[i])
			}
		}
		if c.origin != "" && !safeOrigin(c.origin) {
			return badSetting("--%s-api-url must be like https://HOST, with no user or query; plain http would expose the key, and is for loopback only", c.provider)
		}
	}
	return nil
}

func safeOrigin(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(origin, "?#") {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http" && isLoopback(u.Hostname())
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// accounts returns the providers that have credentials.
func (s *Settings) accounts() (accounts []reconcile.Account) {
	for _, c := range s.credentials() {
		if c.values[0] != "" {
			api := c.newAPI(provider.APIConfig{URL: c.origin, Live: !s.sandbox(c.provider), Rate: s.ReconcileRate, Backoff: s.ReconcileBackoff})
			accounts = append(accounts, reconcile.Account{API: api, Credential: c.values[0]})
		}
	}
	return accounts
}

func (w *wiring) wireReconciliation() error {
	// A process without credentials stays out of the group, or it might become the owner.
	accounts := w.accounts()
	reconciles := w.has(RoleReconciler) && len(accounts) > 0
	if w.views == nil && !reconciles {
		return nil
	}
	w.reports = reconcile.NewDesk(w.cluster)
	w.background(w.reports.Run)
	w.checks = append(w.checks, w.reports.Ready)
	if reconciles {
		w.reconciler = reconcile.New(w.reports, w.table, accounts, w.ReconcileEvery, w.registry)
		w.jobs = append(w.jobs, w.reconciler.Run)
	}
	if w.views != nil {
		w.views.Reconciled = w.reports.Completed
	}
	which := views.Param{Name: "provider", Description: "Only this provider.", Enum: providerNames()}
	w.port.Handle(views.Route{
		Method: http.MethodGet, Path: "/v1/reconciliations", Summary: "Reports of reconciliations, newest first",
		Query: views.Paged(which), Answer: views.List[topics.Report]{},
	}, w.listReports)
	w.port.Handle(views.Route{
		Method: http.MethodPost, Path: "/v1/reconcile", Admin: true, Answer: Line{}, Media: jsonLines, Summary: "Reconcile now",
		Description: asLines + " The result is an array of reports, one for each provider. The runs go on if the client leaves.",
		Query: []views.Param{
			which,
			{Name: "dry_run", Type: "boolean", Description: "Report the differences and append nothing."},
			{Name: "full", Type: "boolean", Description: "Read the whole history, even if that is not due."},
		},
		Errors: map[int]string{http.StatusConflict: "The provider has no credentials, or none has."},
	}, w.reconcileNow)
	return w.registry.Register(w.reports)
}

// readProvider reads the parameter provider. If it is bad, it answers 400.
func readProvider(c *gin.Context) (name string, ok bool) {
	name = strings.ToLower(strings.TrimSpace(c.Query("provider")))
	if ok = name == "" || slices.Contains(providerNames(), name); !ok {
		web.Fail(c, http.StatusBadRequest, "bad_provider", "provider must be one of "+strings.Join(providerNames(), ", "))
	}
	return name, ok
}

func (w *wiring) listReports(c *gin.Context) {
	name, ok := readProvider(c)
	if !ok {
		return
	}
	paging, ok := views.ReadPaging(c)
	if !ok {
		return
	}
	reports, err := w.reports.Reports(c.Request.Context(), name, paging.After, paging.Limit+1)
	if err != nil {
		views.Unavailable(c, err)
		return
	}
	var next string
	if len(reports) > paging.Limit {
		reports, next = reports[:paging.Limit], reports[paging.Limit-1].ID
	}
	views.WriteList(c, reports, next)
}

func (w *wiring) reconcileNow(c *gin.Context) {
	name, ok := readProvider(c)
	if !ok {
		return
	}
	var request reconcile.Request
	for param, into := range map[string]*bool{"dry_run": &request.DryRun, "full": &request.Full} {
		var err error
		if *into, err = strconv.ParseBool(strings.TrimSpace(c.DefaultQuery(param, "false"))); err != nil {
			web.Fail(c, http.StatusBadRequest, "bad_"+param, param+" must be true or false")
			return
		}
	}
	able, err := w.reports.Providers(c.Request.Context())
	if err != nil {
		views.Unavailable(c, err)
		return
	}
	if w.reconciler != nil { // it may not have announced them yet
		able = w.reconciler.Providers()
	}
	var chosen, flags []string
	for _, known := range w.credentials() {
		if name == "" || name == known.provider {
			if flags = append(flags, strings.Join(known.flags, " and ")); slices.Contains(able, known.provider) {
				chosen = append(chosen, known.provider)
			}
		}
	}
	if len(chosen) == 0 {
		web.Fail(c, http.StatusConflict, "no_credentials", "there are no credentials to reconcile with; give the process with the reconciler role "+strings.Join(flags, ", or "))
		return
	}
	stream(c, func(ctx context.Context, progress topics.Progress) ([]topics.Report, error) {
		reports, err := w.reports.Reconcile(ctx, chosen, request, progress)
		if err == nil && slices.ContainsFunc(reports, func(r topics.Report) bool { return r.Appended > 0 && r.Error == "" }) {
			err = w.table.Settle(ctx) // this process's view may be behind the owner's
		}
		return reports, err
	})
}
