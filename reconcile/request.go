package reconcile

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/topics"
)

// Request asks the owner for a run now.
type Request struct {
	ID       string      `json:"id"`
	At       ledger.Time `json:"at"`
	Provider string      `json:"provider"`
	// DryRun appends nothing and leaves the checkpoint alone.
	DryRun bool `json:"dry_run"`
	// Full reads the whole history, whether or not that is due.
	Full bool `json:"full"`
}

// Providers returns those that the reconciler has credentials for.
func (d *Desk) Providers(ctx context.Context) (names []string, err error) {
	err = d.current(ctx, func() { names = slices.Clone(d.providers) })
	return names, err
}

// Reconcile asks for a run for each of the providers, and returns the reports.
// The runs go on if ctx ends first.
func (d *Desk) Reconcile(ctx context.Context, providers []string, like Request, progress topics.Progress) ([]topics.Report, error) {
	like.At = ledger.TimeOf(time.Now())
	ids := make([]string, len(providers))
	for i, provider := range providers {
		like.ID, like.Provider = rand.Text(), provider
		if err := d.cluster.PutControl(ctx, requestKey+like.ID, like); err != nil {
			return nil, err
		}
		ids[i] = like.ID
	}
	reports := make([]topics.Report, len(providers))
	// A new owner takes over within the group's timeout, and an owner at work
	// writes its progress every few seconds.
	patience := 2*d.cluster.Config.SessionTimeout + 2*heartbeat
	signs, heard := make([]int64, len(providers)), slices.Repeat([]time.Time{time.Now()}, len(providers))
	for {
		var stages []string
		var compared int64
		silent := -1
		changed := d.look(func() {
			for _, r := range d.reports {
				if i := slices.Index(ids, r.Request); i >= 0 {
					reports[i] = r.Report
				}
			}
			for i, provider := range providers {
				if reports[i].ID != "" {
					compared += int64(reports[i].Compared)
					continue
				}
				stage := "waiting for the reconciler"
				if r := d.running[provider]; r != nil {
					if r.offset != signs[i] {
						signs[i], heard[i] = r.offset, time.Now()
					}
					if stage, compared = r.Stage, compared+int64(r.Compared); r.Request != ids[i] {
						stage += " (an earlier run)"
					}
				}
				if stages = append(stages, provider+": "+stage); time.Since(heard[i]) > patience {
					silent = i
				}
			}
		})
		if len(stages) == 0 {
			return reports, nil
		}
		if silent >= 0 {
			_ = d.cluster.PutControl(ctx, requestKey+ids[silent], nil) // an owner ignores an old request anyway
			return nil, fmt.Errorf("no reconciler answers for %s; is a process running with the reconciler role and that provider's credentials?", providers[silent])
		}
		if time.Since(like.At.Std()) > time.Second { // most runs are over by then
			progress(strings.Join(stages, "; "), compared, 0)
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
