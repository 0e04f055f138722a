// Command pledger is a ledger of recurring payments.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"pledger/app"
)

// version is set by the release script.
var version string

type commands struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve     serveCommand     `cmd:"" help:"Run the service until SIGTERM or Ctrl-C."`
	Demo      demoCommand      `cmd:"" help:"Run the service in a scratch folder, fed by simulated providers. Needs no account or setting."`
	Reprocess reprocessCommand `cmd:"" help:"Read the stored events again with today's rules, and publish the results again."`
	Verify    verifyCommand    `cmd:"" help:"Recompute all state from the events, and compare it with the table and the derived topics."`
	Reconcile reconcileCommand `cmd:"" help:"Compare the ledger with the providers' APIs now, append what it lacks, and print the report."`
	Export    struct {
		Events        exportEventsCommand    `cmd:"" help:"The whole ledger as JSON Lines: the backup."`
		Subscriptions exportCSVCommand       `cmd:"" help:"Subscriptions with their totals, as CSV."`
		Contributions exportCSVCommand       `cmd:"" help:"Contributions, as CSV."`
		Movements     exportMovementsCommand `cmd:"" help:"Payments, refunds, disputes and their reversals by date, as CSV for finance."`
	} `cmd:"" help:"Write data to standard output."`
	Import  importCommand  `cmd:"" help:"Check a file from 'export events' and append its events."`
	Notices noticesCommand `cmd:"" help:"List notices, or retry the failed ones."`
	Ready   readyCommand   `cmd:"" help:"Exit with 0 if a running service is ready, for health checks."`
}

// The exit statuses.
const (
	failed     = 1
	wrongUsage = 2
)

// usageError is a mistake in how a command was called.
type usageError struct{ error }

func main() {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version
	}
	tidyEnvironment()
	command, err := newParser().Parse(os.Args[1:])
	if err != nil {
		exit(usageError{fmt.Errorf("%w; see pledger --help", err)})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, unless it is an echo: `timeout`
	// signals the process and then its group.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		exit(err)
	}
}

func newParser() *kong.Kong {
	return kong.Must(&commands{}, kong.Name("pledger"), kong.DefaultEnvars("PLEDGER"), kong.Vars{"version": "pledger " + version},
		kong.Description("A ledger of recurring payments from Stripe, PayPal and Razorpay. Every flag is also an environment variable."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}))
}

// tidyEnvironment undoes what env files do to settings: a carriage return or
// spaces at the end, and an empty value for one that is meant to be unset.
func tidyEnvironment() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "PLEDGER_") {
			continue
		}
		if value = strings.TrimSpace(value); value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "pledger:", err)
	_, usage := errors.AsType[usageError](err)
	if _, setting := errors.AsType[*app.SettingError](err); usage || setting {
		os.Exit(wrongUsage)
	}
	os.Exit(failed)
}
