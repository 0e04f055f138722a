package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pledger/testkit/sim"
)

// server is one ledger, and the `pledger serve` that is running on it, if any.
type server struct {
	*process
	bench         *bench
	dir           string
	ingest, views string
	settings      []string
	profiling     bool
	// grade is the truth that this ledger can know.
	grade sim.Grade
}

// newServer prepares an empty ledger. Settings are environment variables.
func (b *bench) newServer(settings ...string) (*server, error) {
	dir, err := b.folder("pledger")
	s := &server{bench: b, dir: dir, ingest: loopback(freePorts(1)), views: loopback(freePorts(1))}
	s.settings = append([]string{
		"PLEDGER_DATA_DIR=" + s.dataDir(), "PLEDGER_INGEST_ADDR=" + s.ingest, "PLEDGER_VIEWS_ADDR=" + s.views,
		"PLEDGER_URL=http://" + s.views, "PLEDGER_RECONCILE_EVERY=0",
		"PLEDGER_STRIPE_WEBHOOK_SECRET=" + sim.StripeSecret, "PLEDGER_RAZORPAY_WEBHOOK_SECRET=" + sim.RazorpaySecret,
	}, settings...)
	return s, err
}

func (s *server) dataDir() string { return filepath.Join(s.dir, "data") }

// command leaves out the caller's own PLEDGER_ variables, which could send
// simulated gifts to a real broker or CRM.
func (s *server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.bench.binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PLEDGER_") })
	cmd.Env = append(inherited, s.settings...)
	return cmd
}

// serve starts the service and waits until it is ready.
func (s *server) serve(ctx context.Context) error { return s.serveWith(ctx) }

func (s *server) serveWith(ctx context.Context, settings ...string) error {
	cmd := s.command(ctx, append([]string{"serve"}, strings.Fields(s.bench.serveFlags)...)...)
	cmd.Env = append(cmd.Env, settings...)
	started, err := start(cmd, filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	s.process, s.profiling = started, false
	return s.awaitReady(ctx, s.views)
}

// serveTimed is serve for a run that -profile applies to.
func (s *server) serveTimed(ctx context.Context, label string) error {
	file := s.bench.profile
	if file == "" {
		return s.serve(ctx)
	}
	if s.bench.profiles++; s.bench.profiles > 1 {
		file = fmt.Sprintf("%s.%d", file, s.bench.profiles)
	}
	log.Printf("  %s: profile in %s", label, file)
	err := s.serveWith(ctx, "PLEDGER_CPU_PROFILE="+file)
	s.profiling = true
	return err
}

// restartTimed starts afresh, so that loading is in neither the profile nor the memory.
func (s *server) restartTimed(ctx context.Context, label string) error {
	if err := s.stop(); err != nil {
		return err
	}
	if err := s.serveTimed(ctx, label); err != nil {
		return err
	}
	return s.settle(ctx)
}

// settle waits until every acknowledged event is readable.
func (s *server) settle(ctx context.Context) error {
	return s.await(ctx, "settled", 10*time.Millisecond, func() bool {
		var status struct{ Settled bool }
		body, err := get(ctx, s.views, "/v1/status")
		return err == nil && json.Unmarshal(body, &status) == nil && status.Settled
	})
}

// timeStart times the service from its launch until it has settled.
func (s *server) timeStart(ctx context.Context, launch func(context.Context) error) (c cost, err error) {
	began := time.Now()
	if err := launch(ctx); err != nil {
		return c, err
	}
	if err := s.settle(ctx); err != nil {
		return c, err
	}
	c.time = time.Since(began)
	c.server, err = usageOf([]int{s.pid()})
	return c, err
}

// judge fails unless the state equals the simulator's truth.
func (s *server) judge(ctx context.Context, events *stream) error {
	if s.profiling {
		// The judge's reads would otherwise be in the profile.
		if err := s.stop(); err != nil {
			return err
		}
		if err := s.serve(ctx); err != nil {
			return err
		}
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	differences, err := sim.Judge{World: events.world, Grade: s.grade}.Check(ctx, sim.Views{URL: "http://" + s.views})
	if err != nil {
		return err
	}
	return differences.Err()
}

func (s *server) contender() contender {
	return contender{addr: s.ingest, pids: []int{s.pid()}, settle: s.settle}
}

// close ends the service and deletes its data.
func (s *server) close() {
	if s.process != nil {
		s.kill()
	}
	os.RemoveAll(s.dir)
}
