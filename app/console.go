package app

import (
	"time"

	"pledger/views/console"
)

func (w *wiring) wireConsole() error {
	if w.views == nil {
		return nil
	}
	config := console.Config{
		Views: w.views, Reports: w.reports, Notices: w.desk, Connected: w.cluster.Reachable,
		APIToken: w.APIToken, ReadToken: w.ReadToken, Now: time.Now, Log: w.log,
	}
	console.Register(w.port, config)
	return nil
}
