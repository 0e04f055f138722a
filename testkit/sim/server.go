package sim

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// The credentials that the simulated APIs accept.
const (
	StripeKey          = "sk_live_simulated" // sees live gifts
	StripeTestKey      = "sk_test_simulated" // sees test-mode gifts
	PayPalClientID     = "simulated-client"
	PayPalClientSecret = "simulated-client-secret"
	RazorpayKeyID      = "rzp_live_simulated"
	RazorpayTestKeyID  = "rzp_test_simulated"
	RazorpayKeySecret  = "simulated-key-secret"
)

// Server is the three providers' read APIs, each on a loopback port of its own.
// They show a world as of a clock that the caller sets.
type Server struct {
	StripeURL, PayPalURL, RazorpayURL string

	world   *World
	servers []*http.Server
	indexes sync.Map // indexKey to func() []ref

	mu     sync.Mutex
	clock  time.Time
	calls  map[Provider]int
	writes int
	faults map[Provider][]*Fault
	onCall func(Provider, *http.Request)
	tokens map[string]time.Time // PayPal's, with their expiry
}

// Fault makes an API misbehave.
type Fault struct {
	Status int    // default 200, for a malformed Body
	Body   string // default the provider's own form of error
	Header http.Header
	Path   string // only calls whose path starts with this
	After  int    // such calls to let through first
	Times  int    // calls to spoil; 0 is all
}

// Serve starts the APIs with their clock at the world's End. Add no gift to the world afterwards.
func Serve(w *World) (*Server, error) {
	s := &Server{
		world: w, clock: w.Config.End,
		calls: map[Provider]int{}, faults: map[Provider][]*Fault{}, tokens: map[string]time.Time{},
	}
	origins := []*string{&s.StripeURL, &s.PayPalURL, &s.RazorpayURL}
	for i, a := range []*api{stripeAPI, paypalAPI, razorpayAPI} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		*origins[i] = "http://" + listener.Addr().String()
		server := &http.Server{Handler: s.handler(a), ReadHeaderTimeout: time.Minute}
		s.servers = append(s.servers, server)
		go server.Serve(listener) //nolint:errcheck // it returns only once closed
	}
	return s, nil
}

// Close stops the APIs.
func (s *Server) Close() (err error) {
	for _, server := range s.servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// Flags returns the flags with which pledger serve accepts this world's
// webhooks. It writes PayPal's root certificate into dir.
func (s *Server) Flags(dir string) ([]string, error) {
	ca, err := WritePayPalCA(dir)
	flags := []string{
		"--stripe-webhook-secret=" + StripeSecret, "--razorpay-webhook-secret=" + RazorpaySecret,
		"--paypal-webhook-id=" + PayPalWebhookID, "--paypal-ca-file=" + ca,
		"--stripe-api-url=" + s.StripeURL, "--paypal-api-url=" + s.PayPalURL, "--razorpay-api-url=" + s.RazorpayURL,
	}
	for _, p := range s.world.Config.TestMode {
		flags = append(flags, "--test-mode="+string(p))
	}
	return flags, err
}

// KeyFlags returns the flags that turn on reconciliation with the world's providers.
func (s *Server) KeyFlags() (flags []string) {
	for _, p := range Providers {
		if !slices.Contains(s.world.Config.Providers, p) {
			continue
		}
		sandbox := slices.Contains(s.world.Config.TestMode, p)
		switch p {
		case Stripe:
			flags = append(flags, "--stripe-api-key="+either(sandbox, StripeTestKey, StripeKey))
		case PayPal:
			flags = append(flags, "--paypal-client-id="+PayPalClientID, "--paypal-client-secret="+PayPalClientSecret)
		case Razorpay:
			flags = append(flags, "--razorpay-key-id="+either(sandbox, RazorpayTestKeyID, RazorpayKeyID), "--razorpay-key-secret="+RazorpayKeySecret)
		}
	}
	return flags
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// SetTime sets the clock as of which the APIs answer, and from which their
// windows of retention count. With the zero time they follow the real clock.
func (s *Server) SetTime(t time.Time) { s.locked(func() { s.clock = t }) }

// Now returns the APIs' clock.
func (s *Server) Now() (t time.Time) {
	s.locked(func() { t = either(s.clock.IsZero(), time.Now(), s.clock) })
	return t
}

// Calls counts the requests to a provider's API, except for certificates.
func (s *Server) Calls(p Provider) (n int) {
	s.locked(func() { n = s.calls[p] })
	return n
}

// Writes counts the requests that tried to change something. All are refused.
func (s *Server) Writes() (n int) {
	s.locked(func() { n = s.writes })
	return n
}

// Inject adds a fault to a provider's API.
func (s *Server) Inject(p Provider, f Fault) {
	s.locked(func() { s.faults[p] = append(s.faults[p], &f) })
}

// Heal removes every fault.
func (s *Server) Heal() { s.locked(func() { clear(s.faults) }) }

// OnCall has do called before each answer, so that a test can act in the midst of a run.
func (s *Server) OnCall(do func(Provider, *http.Request)) { s.locked(func() { s.onCall = do }) }

// ExpireTokens makes PayPal refuse the access tokens that it has issued.
func (s *Server) ExpireTokens() { s.locked(func() { clear(s.tokens) }) }

// api is one provider's routes and manners.
type api struct {
	provider Provider
	routes   map[string]func(*call)
	// admit checks the credentials, and notes on the call what they imply.
	admit   func(*call) bool
	problem func(status int, message string) string
}

func (s *Server) handler(a *api) http.Handler {
	mux := http.NewServeMux()
	answer := func(route func(*call)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			c := &call{Server: s, api: a, request: r, query: r.URL.Query(), now: s.Now().Unix(), status: http.StatusOK}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Date", moment(c.now).Format(http.TimeFormat))
			if f := s.note(a.provider, r); f != nil {
				for name, values := range f.Header {
					w.Header()[name] = values
				}
				c.refuse(cmp.Or(f.Status, http.StatusOK), "An injected fault.")
				c.body = either(f.Body != "", []byte(f.Body), c.body)
			} else if a.admit(c) {
				route(c)
			} else {
				c.refuse(http.StatusUnauthorized, "The credentials are not valid.")
			}
			w.WriteHeader(c.status)
			w.Write(c.body) //nolint:errcheck // the client may have gone
		}
	}
	for pattern, route := range a.routes {
		mux.Handle(pattern, answer(route))
	}
	mux.Handle("/", answer(func(c *call) {
		if c.request.Method == http.MethodGet {
			c.refuse(http.StatusNotFound, "There is no such route.")
			return
		}
		s.locked(func() { s.writes++ })
		c.refuse(http.StatusForbidden, "These credentials can only read.")
	}))
	return mux
}

// note counts a call, and returns the fault that spoils it, if any.
func (s *Server) note(p Provider, r *http.Request) (hit *Fault) {
	var onCall func(Provider, *http.Request)
	s.locked(func() {
		cert := strings.HasPrefix(r.URL.Path, certsPath)
		if !cert {
			s.calls[p]++
			onCall = s.onCall
		}
		for _, f := range s.faults[p] {
			// An outage of the API spares the certificate, unless it names its path.
			if !strings.HasPrefix(r.URL.Path, f.Path) || cert && f.Path == "" {
				continue
			}
			if f.After--; f.After < 0 && (f.Times == 0 || -f.After <= f.Times) {
				hit = cmp.Or(hit, f)
			}
		}
	})
	if onCall != nil {
		onCall(p, r)
	}
	return hit
}
