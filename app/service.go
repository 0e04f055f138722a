package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"pledger/ingest"
	"pledger/topics"
)

// patience is how long a starting service waits for the broker. One that has
// been running waits for ever.
const patience = time.Minute

// Service is one running pledger process.
type Service struct {
	settings      Settings
	log           *slog.Logger
	endpoints     []ingest.Endpoint
	ingest, views *port
	closePorts    func()
	wired         atomic.Pointer[wiring]
}

// Listen checks the settings and opens the two ports. Call Run next.
func Listen(settings Settings) (s *Service, err error) {
	s = &Service{settings: settings, log: cmp.Or(settings.Log, slog.Default())}
	if err = s.settings.check(); err != nil {
		return nil, err
	}
	if s.endpoints, err = s.settings.endpoints(); err != nil {
		return nil, err
	}
	if len(s.endpoints) == 0 && s.settings.has(RoleIngest) {
		return nil, errNoProvider
	}
	// The views port has no limit on time, because exports and imports stream through it.
	server := &http.Server{ReadTimeout: 20 * time.Second, WriteTimeout: 30 * time.Second}
	if s.ingest, err = listen("--ingest-addr", s.settings.IngestAddr, server, s.log); err != nil {
		return nil, err
	}
	if s.views, err = listen("--views-addr", s.settings.ViewsAddr, &http.Server{}, s.log); err != nil {
		s.ingest.close(0)
		return nil, err
	}
	s.closePorts = sync.OnceFunc(func() {
		var closing sync.WaitGroup
		closing.Go(func() { s.views.close(3 * time.Second) })
		s.ingest.close(5 * time.Second)
		closing.Wait()
	})
	return s, nil
}

// IngestURL returns the origin of the ingest port.
func (s *Service) IngestURL() string { return "http://" + s.ingest.addr }

// ViewsURL returns the origin of the views port.
func (s *Service) ViewsURL() string { return "http://" + s.views.addr }

// Ready reports what /readyz does.
func (s *Service) Ready() bool {
	w := s.wired.Load()
	return w != nil && w.ready()
}

// Cluster returns the topics in use, or nil while the service is not wired.
func (s *Service) Cluster() *topics.Cluster {
	if w := s.wired.Load(); w != nil {
		return w.cluster
	}
	return nil
}

// Run serves until ctx ends. It then answers the requests in flight, commits
// what it has processed, and returns nil.
func (s *Service) Run(ctx context.Context) (err error) {
	defer s.closePorts()
	config, closeBroker, err := s.settings.open(s.settings.KafkaAddr, s.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeBroker()) }()
	first, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for waiting := first; ; waiting = ctx {
		cluster, err := connect(waiting, config)
		if err == nil {
			err = s.serve(ctx, cluster)
			cluster.Close()
		} else if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, topics.ErrChanged) {
			return err
		}
		s.log.Warn("starting the roles again, to rebuild what is missing", "cause", err)
	}
}

// serve runs the roles on one set of topics.
func (s *Service) serve(ctx context.Context, cluster *topics.Cluster) (err error) {
	w := &wiring{Settings: &s.settings, cluster: cluster, log: s.log, endpoints: s.endpoints}
	defer func() { err = errors.Join(err, w.close()) }()
	if err := w.wire(); err != nil {
		return err
	}
	// The roles outlive ctx until the requests in flight have been answered.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	jobs, running := errgroup.WithContext(running)
	for _, job := range w.jobs {
		jobs.Go(func() error { return job(running) })
	}
	s.show(w, w.webhooks, w.port.Engine)
	s.log.Info("serving", "version", s.settings.Version, "roles", s.settings.Roles, "ingest", s.IngestURL(), "views", s.ViewsURL(),
		"embedded_broker", cluster.Config.Embedded != nil, "partitions", cluster.Partitions)
	select {
	case <-ctx.Done():
		s.log.Info("draining")
		s.closePorts()
	case <-running.Done():
	}
	s.show(nil, starting, starting)
	stop()
	return jobs.Wait()
}

func (s *Service) show(w *wiring, ingest, views *gin.Engine) {
	s.ingest.handler.Store(ingest)
	s.views.handler.Store(views)
	s.wired.Store(w)
}
