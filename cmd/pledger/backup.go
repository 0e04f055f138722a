package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"

	"pledger/app"
	"pledger/topics/backup"
)

type exportEventsCommand struct {
	Client  client      `embed:""`
	Offline bool        `help:"Read the broker directly, by the storage flags, when the service is stopped or refuses to start."`
	Storage app.Storage `embed:"" group:"Storage, with --offline"`
}

func (e *exportEventsCommand) Run(ctx context.Context) error {
	var bar progressBar
	defer bar.finish()
	if e.Offline {
		return e.Storage.Salvage(ctx, os.Stdout, bar.show, slog.Default())
	}
	response, err := e.Client.call(ctx, http.MethodGet, "/v1/export/events", nil, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	total, _ := strconv.ParseInt(response.Header.Get(app.EventsHeader), 10, 64)
	var lines int64
	count := writerFunc(func(p []byte) {
		lines += int64(bytes.Count(p, []byte{'\n'}))
		bar.show("exporting", min(lines, total), total)
	})
	if _, err := io.Copy(io.MultiWriter(os.Stdout, count), response.Body); err != nil {
		return fmt.Errorf("the export broke off, and its output is no backup: %w", err)
	}
	return nil
}

type importCommand struct {
	Client client   `embed:""`
	File   *os.File `arg:"" help:"The backup, or - for standard input."`
}

func (i *importCommand) Run(ctx context.Context) error {
	info, err := i.File.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return usageError{fmt.Errorf("%s is a folder; name the file from `pledger export events`", i.File.Name())}
	}
	var bar progressBar
	var sent int64
	count := writerFunc(func(p []byte) {
		sent += int64(len(p))
		bar.show("checking", sent, info.Size())
	})
	var result backup.Imported
	if err := i.Client.follow(ctx, "/v1/import", nil, io.TeeReader(i.File, count), &bar, &result); err != nil {
		return err
	}
	fmt.Printf("Imported %d deliveries; the ledger already held %d.\n", result.Appended, result.Known)
	return nil
}
