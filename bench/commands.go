package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pledger/testkit/sim"
)

// cost is what one operation took.
type cost struct {
	time   time.Duration
	server usage
	// commandPeak is the memory of the command line, if there was one.
	commandPeak float64
}

type operation struct {
	name string
	run  func(context.Context) (cost, error)
}

// commands times all that users call, on a small ledger and a large one.
func (b *bench) commands(ctx context.Context, t *table) error {
	var times [2][]float64
	var names []string
	for size, gifts := range []int{b.scaled(500), b.scaled(50_000)} {
		label := [...]string{"Small", "Large"}[size]
		log.Printf("  %s: %d gifts", label, gifts)
		err := b.timeOperations(ctx, gifts, func(name string, costs []cost) {
			middle := func(of func(cost) float64) float64 {
				values := make([]float64, len(costs))
				for i, c := range costs {
					values[i] = of(c)
				}
				return median(values)
			}
			took := middle(func(c cost) float64 { return millis(c.time) })
			figures := []figure{
				{label + " ms", took},
				{label + " CPU ms", middle(func(c cost) float64 { return c.server.cpu * 1000 })},
				{label + " MB", middle(func(c cost) float64 { return megabytes(c.server.peak) })},
			}
			if peak := middle(func(c cost) float64 { return megabytes(c.commandPeak) }); peak > 0 {
				figures = append(figures, figure{label + " command MB", peak})
			}
			record(t, name, figures...)
			times[size], names = append(times[size], took), appendNew(names, name)
		})
		if err != nil {
			return err
		}
	}
	for i, name := range names {
		t.add(name, figure{"Large ÷ small", times[1][i] / times[0][i]})
	}
	return nil
}

func (b *bench) timeOperations(ctx context.Context, gifts int, report func(name string, costs []cost)) error {
	events := newStream(sim.Stripe, gifts, 1)
	api, err := sim.Serve(events.world)
	if err != nil {
		return err
	}
	defer api.Close()
	s, err := b.loaded(ctx, events, "PLEDGER_STRIPE_API_URL="+api.StripeURL, "PLEDGER_STRIPE_API_KEY="+sim.StripeKey)
	if err != nil {
		return err
	}
	defer s.close()
	timeAll := func(operations ...operation) error {
		for _, op := range operations {
			var costs []cost
			err := b.repeat(func() error {
				c, err := op.run(ctx)
				costs = append(costs, c)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", op.name, err)
			}
			report(op.name, costs)
		}
		return nil
	}
	if err := timeAll(s.startAfterKill(events), s.startAfterStop()); err != nil {
		return err
	}
	if err := s.stop(); err != nil {
		return err
	}
	if err := s.serveTimed(ctx, "routes and commands"); err != nil {
		return err
	}
	if err := timeAll(s.routes(events)...); err != nil {
		return err
	}
	backup := filepath.Join(s.dir, "events.jsonl")
	err = timeAll(
		s.commandLine(backup, "export", "events"),
		s.commandLine(os.DevNull, "export", "subscriptions"),
		s.commandLine(os.DevNull, "export", "contributions"),
		s.commandLine(os.DevNull, "export", "movements"),
		s.commandLine(os.DevNull, "verify"),
		s.commandLine(os.DevNull, "reprocess"),
		b.importing(backup, events),
		s.commandLine(os.DevNull, "reconcile", "--dry-run"),
	)
	if err != nil {
		return err
	}
	return s.judge(ctx, events)
}

func (s *server) routes(events *stream) []operation {
	later := events.deliveries[events.len()/2:]
	event := later[slices.IndexFunc(later, showsAtOnce)]
	gift := giftPath(event.Gift)
	const one = "/v1/subscriptions/{provider}/{id}"
	operations := []operation{
		s.route(one, gift),
		s.route("…/contributions", gift+"/contributions"),
		s.route("…/events", gift+"/events"),
		s.route("…/events/{id}/raw", gift+"/events/"+event.ID()+"/raw"),
		s.route("/subscriptions/{provider}/{id}", gift[len("/v1"):]),
		s.route("/v1/subscriptions?donor=", "/v1/subscriptions?donor="+url.QueryEscape(event.Gift.Donor.Email)),
	}
	for _, path := range []string{
		"/v1/subscriptions", "/v1/subscriptions?limit=1000", "/v1/subscriptions?status=lapsed",
		"/v1/changes?limit=1000", "/v1/unlinked", "/v1/unreadable", "/v1/notices", "/v1/reconciliations",
		"/v1/status", "/", "/metrics", "/openapi.json", "/healthz", "/readyz",
	} {
		operations = append(operations, s.route(path, path))
	}
	return operations
}

// route gives the mean over a fifth of a second, since the kernel counts CPU
// time in hundredths.
func (s *server) route(name, path string) operation {
	return operation{"GET " + name, func(ctx context.Context) (cost, error) {
		server, began, requests := meter(s.pid()), time.Now(), 0
		for ; time.Since(began) < 200*time.Millisecond; requests++ {
			if _, err := get(ctx, s.views, path); err != nil {
				return cost{}, err
			}
		}
		took := time.Since(began) / time.Duration(requests)
		used, err := server()
		used.cpu /= float64(requests)
		return cost{time: took, server: used}, err
	}}
}

// commandLine runs pledger with its standard output in a file, until the service has settled.
func (s *server) commandLine(output string, args ...string) operation {
	return operation{"pledger " + strings.Join(args, " "), func(ctx context.Context) (c cost, err error) {
		file, err := os.Create(output)
		if err != nil {
			return c, err
		}
		defer file.Close()
		cmd := s.command(ctx, args...)
		cmd.Stdout = file
		server, began := meter(s.pid()), time.Now()
		command, err := start(cmd, filepath.Join(s.dir, args[0]+".log"))
		if err != nil {
			return c, err
		}
		if c.commandPeak, err = command.waitForPeak(); err != nil {
			return c, err
		}
		if err := s.settle(ctx); err != nil {
			return c, err
		}
		c.time = time.Since(began)
		c.server, err = server()
		return c, err
	}}
}

// importing restores a backup into an empty ledger.
func (b *bench) importing(backup string, events *stream) operation {
	return operation{"pledger import", func(ctx context.Context) (cost, error) {
		s, err := b.newServer()
		if err != nil {
			return cost{}, err
		}
		defer s.close()
		if err := s.serveTimed(ctx, "import"); err != nil {
			return cost{}, err
		}
		c, err := s.commandLine(os.DevNull, "import", backup).run(ctx)
		if err != nil {
			return c, err
		}
		return c, s.judge(ctx, events)
	}}
}

func (s *server) startAfterStop() operation {
	return operation{"Start after a clean stop", func(ctx context.Context) (cost, error) {
		if err := s.stop(); err != nil {
			return cost{}, err
		}
		return s.timeStart(ctx, s.serve)
	}}
}

// startAfterKill sends some duplicates first, so that the kill finds work in flight.
func (s *server) startAfterKill(events *stream) operation {
	return operation{"Start after a kill", func(ctx context.Context) (cost, error) {
		duplicates := events.upTo(min(events.len(), 1000))
		if _, err := drive(ctx, contender{addr: s.ingest}, duplicates, load{connections: s.bench.connections}); err != nil {
			return cost{}, err
		}
		s.kill()
		return s.timeStart(ctx, s.serve)
	}}
}
