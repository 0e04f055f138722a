// Command bench measures pledger beside its peers and prints the ratios. It
// runs on Linux, from the repository; docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type scenario struct {
	name, about string
	run         func(*bench, context.Context, *table) error
}

var scenarios = []scenario{
	{"gin", "webhooks to settled state, beside an empty Gin handler", (*bench).besideGin},
	{"syncengine", "the same, beside Stripe Sync Engine on PostgreSQL", (*bench).besideSyncEngine},
	{"reprocess", "a million events on Apache Kafka, beside Kafka Streams", (*bench).reprocess},
	{"decade", "ten-year gifts, beside as many events in one-year gifts", (*bench).decade},
	{"large", "50,000 gifts beside 5,000", (*bench).large},
	{"single", "one delivery at a time, until it is readable", (*bench).single},
	{"providers", "PayPal and Razorpay beside Stripe", (*bench).providers},
	{"overload", "2,000 connections", (*bench).overload},
	{"stall", "2,000 connections while Apache Kafka stands still", (*bench).stall},
	{"commands", "each route, page, command and start-up, on 500 gifts and 50,000", (*bench).commands},
	{"reconcile", "a first and a later run on Stripe's simulated API, on 50 gifts and 500", (*bench).reconcile},
}

// bench is one invocation: its flags, and the figures so far.
type bench struct {
	scale       float64
	repeats     int
	alone       bool
	binary      string
	profile     string
	serveFlags  string
	connections int
	dir         string

	root     string // the repository
	scratch  string // deleted after each scenario
	profiles int
	scores   scorecard
}

func main() {
	log.SetFlags(log.Ltime)
	if addr := os.Getenv(ginAddrVariable); addr != "" {
		log.Fatal(serveEmptyGin(addr))
	}
	var b bench
	chosen := b.parseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, chosen)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) parseFlags() (chosen []scenario) {
	flag.Float64Var(&b.scale, "scale", 1, "multiplies every number of gifts and events")
	flag.IntVar(&b.repeats, "repeats", 3, "runs to take the median of")
	flag.BoolVar(&b.alone, "alone", false, "run pledger only, without Gin, Sync Engine or Kafka Streams")
	flag.StringVar(&b.binary, "binary", "", "measure this pledger `file` instead of building one")
	flag.StringVar(&b.profile, "profile", "", "write a CPU profile of each timed server to `file`, file.2 and so on")
	flag.StringVar(&b.serveFlags, "serve-flags", "", "more `flags` for pledger serve, such as --partitions=2")
	flag.IntVar(&b.connections, "connections", 64, "connections that deliver at once")
	flag.StringVar(&b.dir, "dir", "/var/tmp", "`folder` for every contender's data; not a RAM disk, where fsync is free")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: go run ./bench [flag…] [scenario…]\n\nScenarios (all, if none is named):\n")
		for _, s := range scenarios {
			fmt.Fprintf(os.Stderr, "  %-11s %s\n", s.name, s.about)
		}
		fmt.Fprint(os.Stderr, "\nFlags:\n")
		flag.PrintDefaults()
	}
	misuse := func(message string) {
		fmt.Fprint(os.Stderr, message, "\n\n")
		flag.Usage()
		os.Exit(2)
	}
	// Flags may follow scenarios, so parsing resumes after each name.
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == flag.Arg(0) })
		if i < 0 {
			misuse(fmt.Sprintf("There is no scenario %q.", flag.Arg(0)))
		}
		chosen = append(chosen, scenarios[i])
	}
	if !(b.scale > 0) || b.repeats < 1 || b.connections < 1 {
		misuse("-scale, -repeats and -connections must be above 0.")
	}
	if len(chosen) == 0 {
		return scenarios
	}
	return chosen
}

// run goes on after a scenario fails, and prints no figure of that scenario.
func (b *bench) run(ctx context.Context, chosen []scenario) error {
	if err := b.setUp(ctx); err != nil {
		return err
	}
	fmt.Printf("%d cores, %s, scale %g, median of %d\n", runtime.NumCPU(), runtime.Version(), b.scale, b.repeats)
	var failed []string
	for _, s := range chosen {
		if ctx.Err() != nil {
			break
		}
		log.Printf("%s: %s", s.name, s.about)
		earlier := len(b.scores)
		if err := b.runScenario(ctx, s); err != nil {
			log.Printf("%s failed: %v", s.name, err)
			b.scores, failed = b.scores[:earlier], append(failed, s.name)
		}
	}
	b.scores.print(os.Stdout)
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

func (b *bench) runScenario(ctx context.Context, s scenario) (err error) {
	if b.scratch, err = os.MkdirTemp(b.dir, "pledger-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	var figures table
	if err := s.run(b, ctx, &figures); err != nil {
		return err
	}
	figures.print(os.Stdout, s.name)
	return nil
}

// setUp finds the repository and builds pledger.
func (b *bench) setUp(ctx context.Context) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads CPU time and memory from /proc, so it needs Linux")
	}
	if b.root, err = run(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "pledger")); err != nil {
		return fmt.Errorf("run the benchmark inside pledger's repository: %w", err)
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	if b.binary != "" {
		b.binary, err = filepath.Abs(b.binary)
		return err
	}
	b.binary = b.cache("pledger")
	_, err = run(exec.CommandContext(ctx, "go", "build", "-o", b.binary, "pledger/cmd/pledger"))
	return err
}

// cache names a place for what is built or downloaded, which outlasts the run.
func (b *bench) cache(name string) string { return filepath.Join(b.root, ".cache", "bench", name) }

// folder makes an empty folder for one contender.
func (b *bench) folder(name string) (string, error) { return os.MkdirTemp(b.scratch, name+"-") }

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

// repeat runs once for each repeat, until one fails. Contenders take turns
// inside once, so a slow spell of the machine touches both sides of a ratio.
func (b *bench) repeat(once func() error) error {
	for range b.repeats {
		if err := once(); err != nil {
			return err
		}
	}
	return nil
}

// record adds a run to its scenario's table, and shows it as progress.
func record(t *table, row string, figures ...figure) {
	t.add(row, figures...)
	parts := make([]string, len(figures))
	for i, f := range figures {
		parts[i] = f.column + " " + number(f.value)
	}
	log.Printf("  %s: %s", row, strings.Join(parts, ", "))
}
