package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/pprof"

	"pledger/app"
)

type serveCommand struct {
	app.Settings `embed:""`
	Logging      logging `embed:"" group:"Logs"`
	CPUProfile   string  `name:"cpu-profile" hidden:"" help:"Write a CPU profile of the whole run to this file."`
}

type logging struct {
	LogFormat string     `default:"text" enum:"text,json" help:"text or json, on standard error."`
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error."`
}

func (l logging) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: l.LogLevel}
	if l.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (s *serveCommand) Run(ctx context.Context) error {
	if s.CPUProfile != "" {
		file, err := os.Create(s.CPUProfile)
		if err == nil {
			defer file.Close()
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return fmt.Errorf("--cpu-profile: %w", err)
		}
		defer pprof.StopCPUProfile()
	}
	tuneRuntime(len(s.Brokers) == 0)
	s.Log, s.Version = s.Logging.logger(), version
	service, err := app.Listen(s.Settings)
	if err != nil {
		return err
	}
	return service.Run(ctx)
}
