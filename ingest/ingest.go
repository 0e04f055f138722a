// Package ingest receives webhooks: it verifies each, appends it to the events
// topic, and answers 200 only once the broker has it durably.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
	"pledger/web"
)

const (
	// answerWithin is how long a delivery may take once its body has arrived.
	answerWithin = 3500 * time.Millisecond
	// maxWaiting is how many deliveries may wait for the broker at once.
	maxWaiting = 1024
)

// Endpoint is one configured provider.
type Endpoint struct {
	provider.Reader
	provider.Verifier
	// TestMode says that the provider's account is a sandbox.
	TestMode bool
	// Foresee, if set, is shown each event before it is appended, with a way to
	// read it that needs no second parse. It must keep neither.
	Foresee func(*topics.Event, provider.ReadFunc)
}

// Appender stores events durably.
type Appender interface {
	Append(context.Context, ...topics.Event) error
}

type service struct {
	ledger  Appender
	log     *slog.Logger
	bodies  bodies
	waiting atomic.Int64
	logged  atomic.Int64 // the Unix second of the last refusal logged
	answers *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

// Register adds the webhook routes.
func Register(router gin.IRouter, ledger Appender, endpoints []Endpoint, registry prometheus.Registerer, log *slog.Logger) {
	with := promauto.With(registry)
	s := &service{
		ledger: ledger, log: log, bodies: newBodies(),
		answers: with.NewCounterVec(prometheus.CounterOpts{
			Name: "pledger_webhook_answers_total", Help: "Answers to webhooks, by provider and HTTP status.",
		}, []string{"provider", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pledger_webhook_seconds", Help: "Time from a webhook's headers to its 200.",
		}, []string{"provider"}),
	}
	handlers := map[string]gin.HandlerFunc{}
	for _, endpoint := range endpoints {
		handlers[endpoint.Name()] = s.handler(endpoint)
	}
	router.POST("/webhooks/:provider", func(c *gin.Context) {
		if handle, ok := handlers[c.Param("provider")]; ok {
			handle(c)
		} else {
			web.Fail(c, http.StatusNotFound, "provider_not_configured", "that provider is not configured here")
		}
	})
}

// refusal is an answer other than 200.
type refusal struct {
	status        int
	code, message string
	cause         error // for the log only
}

var received = []byte(`{"received":true}`)

func (s *service) handler(endpoint Endpoint) gin.HandlerFunc {
	name := endpoint.Name()
	accepted, seconds := s.answers.WithLabelValues(name, "200"), s.seconds.WithLabelValues(name)
	return func(c *gin.Context) {
		started := time.Now()
		r := s.accept(endpoint, c.Request)
		if r == nil {
			accepted.Inc()
			seconds.Observe(time.Since(started).Seconds())
			c.Data(http.StatusOK, "application/json", received)
			return
		}
		s.answers.WithLabelValues(name, strconv.Itoa(r.status)).Inc()
		// Anyone can send refusable requests, so they get one line a second.
		if now := started.Unix(); s.logged.Swap(now) != now {
			s.log.Warn("refused a webhook", "provider", name, "status", r.status, "reason", r.message, "cause", r.cause)
		}
		if r.status == http.StatusServiceUnavailable {
			c.Header("Retry-After", "5")
		}
		web.Fail(c, r.status, r.code, r.message)
	}
}

var overloaded = &refusal{status: http.StatusServiceUnavailable, code: "overloaded", message: "too many deliveries are in flight; try again"}

func (s *service) accept(endpoint Endpoint, request *http.Request) *refusal {
	body, refused := s.bodies.read(request)
	defer s.bodies.release(&body)
	if refused != nil {
		return refused
	}
	// A sender that hangs up must not cancel a write that others' events share.
	ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
	defer cancel()
	if err := endpoint.Verify(ctx, request.Header, body.data); errors.Is(err, provider.ErrUnavailable) {
		return &refusal{status: http.StatusServiceUnavailable, code: "cannot_verify", message: err.Error()}
	} else if err != nil {
		return &refusal{status: http.StatusUnauthorized, code: "bad_signature", message: err.Error()}
	}
	identity, err := endpoint.Identify(request.Header, body.data)
	if err != nil {
		return &refusal{status: http.StatusBadRequest, code: "bad_event", message: err.Error()}
	}
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaiting {
		return overloaded
	}
	event := topics.Event{
		Provider: endpoint.Name(), Object: identity.Object, Delivery: topics.NewDelivery(identity.EventID, ledger.Webhook),
		Live: !endpoint.TestMode, Body: body.data,
	}
	if endpoint.Foresee != nil {
		endpoint.Foresee(&event, identity.Read)
	}
	if err := s.ledger.Append(ctx, event); err != nil {
		body.pooled = nil // the producer may still hold it
		return &refusal{status: http.StatusServiceUnavailable, code: "not_stored", message: "the broker did not confirm the write; try again", cause: err}
	}
	return nil
}
