package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"pledger/app"
	"pledger/testkit/demo"
)

type demoCommand struct {
	app.Ports `embed:"" group:"Ports"`
}

func (d *demoCommand) Run(ctx context.Context) error {
	// A closed terminal or pipe must not leave the scratch folder behind.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	settings := app.Defaults()
	settings.Ports, settings.Version = d.Ports, version
	settings.Log = logging{LogLevel: slog.LevelWarn}.logger()
	return demo.Run(ctx, settings, os.Stdout)
}
