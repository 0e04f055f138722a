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

// timeAll times each operation, once for each repeat.
type timeAll func(...operation) error

// smallAndLarge has use time its operations on two sizes of ledger.
func (b *bench) smallAndLarge(ctx context.Context, t *table, small, large int, use func(context.Context, *stream, timeAll) error) error {
	for i, size := range []string{"Small", "Large"} {
		events := newStream(sim.Stripe, b.scaled([]int{small, large}[i]), 1)
		log.Printf("  %s: %d gifts, %d events", size, len(events.world.Gifts), events.events)
		err := use(ctx, events, func(operations ...operation) error {
			for _, op := range operations {
				if err := b.repeat(func() error { return op.record(ctx, t, size) }); err != nil {
					return fmt.Errorf("%s: %w", op.name, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, row := range t.rows {
		t.add(row, figure{"Large ÷ small", t.median(row, "Large ms") / t.median(row, "Small ms")})
	}
	return nil
}

func (op operation) record(ctx context.Context, t *table, size string) error {
	c, err := op.run(ctx)
	if err != nil {
		return err
	}
	figures := []figure{{size + " ms", millis(c.time)}, {size + " CPU ms", c.server.cpu * 1000}, {size + " MB", megabytes(c.server.peak)}}
	if c.commandPeak > 0 {
		figures = append(figures, figure{size + " command MB", megabytes(c.commandPeak)})
	}
	record(t, op.name, figures...)
	return nil
}

// commands times all else that users call.
func (b *bench) commands(ctx context.Context, t *table) error {
	return b.smallAndLarge(ctx, t, 500, 50_000, b.timeCommands)
}

func (b *bench) timeCommands(ctx context.Context, events *stream, timeAll timeAll) error {
	s, err := b.loaded(ctx, events)
	if err != nil {
		return err
	}
	defer s.close()
	if err := timeAll(s.startAfterKill(events), s.startAfterStop()); err != nil {
		return err
	}
	if err := s.restartTimed(ctx, "routes and commands"); err != nil {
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
	)
	if err != nil {
		return err
	}
	return s.judge(ctx, events)
}

func (s *server) routes(events *stream) []operation {
	later := events.deliveries[events.len()/2:]
	event := later[slices.IndexFunc(later, showsAtOnce)]
	gift, paid := giftPath(event.Gift), truthOf(event.Gift).Contributions[0]
	page := strings.TrimPrefix(gift, "/v1")
	operations := []operation{
		s.route("/v1/subscriptions/{provider}/{id}", gift),
		s.route("…/contributions", gift+"/contributions"),
		s.route("…/events", gift+"/events"),
		s.route("…/events/{id}/raw", gift+"/events/"+event.ID()+"/raw"),
		s.route("/subscriptions/{provider}/{id}", page),
		s.route("/subscriptions/…/events/{id}", page+"/events/"+event.ID()),
		s.route("/subscriptions/…/payments/{id}", page+"/payments/"+paid.ID),
		s.route("/subscriptions/…/totals/{currency}/gross", page+"/totals/"+paid.Currency+"/gross"),
		s.route("/v1/subscriptions?search={invoice}", "/v1/subscriptions?search="+paid.ID),
		s.route("/v1/subscriptions?donor=", "/v1/subscriptions?donor="+url.QueryEscape(event.Gift.Donor.Email)),
	}
	for _, path := range []string{
		"/v1/subscriptions", "/v1/subscriptions?limit=1000", "/v1/subscriptions?status=lapsed", "/v1/subscriptions?overdue=true",
		"/v1/changes?limit=1000", "/v1/unlinked", "/v1/unreadable", "/v1/notices",
		"/v1/status", "/metrics", "/openapi.json", "/healthz", "/readyz",
		"/", "/subscriptions", "/attention", "/downloads",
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
