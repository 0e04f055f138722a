package app

import (
	"context"
	"time"

	"pledger/topics"
	"pledger/views/console"
)

func (w *wiring) wireConsole() error {
	if w.views == nil {
		return nil
	}
	config := console.Config{
		Views: w.views, Reports: nothingKept{}, Notices: w.desk,
		APIToken: w.APIToken, ReadToken: w.ReadToken, Now: time.Now, Log: w.log,
	}
	console.Register(w.port, config)
	return nil
}

// nothingKept stands for the desks of roles that this build does not have.
type nothingKept struct{}

func (nothingKept) Reports(context.Context, string, string, int) ([]topics.Report, error) {
	return nil, nil
}
func (nothingKept) Report(context.Context, string) (*topics.Report, error) { return nil, nil }
func (nothingKept) Latest(context.Context) ([]topics.Report, error)        { return nil, nil }
