package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"pledger/app"
	"pledger/testkit/sim"
	"pledger/topics"
)

// Reconcile has a service reconcile with every provider, as pledger reconcile does.
func Reconcile(ctx context.Context, views sim.Views) (reports []topics.Report, err error) {
	lines, err := views.Post(ctx, "/v1/reconcile")
	if err != nil {
		return nil, err
	}
	lines = bytes.TrimSpace(lines)
	var last app.Line
	if err := json.Unmarshal(lines[bytes.LastIndexByte(lines, '\n')+1:], &last); err != nil {
		return nil, fmt.Errorf("reading the result of a reconciliation: %w", err)
	}
	if last.Error != "" {
		return nil, errors.New(last.Error)
	}
	err = json.Unmarshal(last.Result, &reports)
	return reports, err
}

// repair reconciles now and then every minute, and says what each run found.
func (d *demo) repair(ctx context.Context) error {
	for {
		reports, err := Reconcile(ctx, d.views)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			d.say("Reconciliation did not finish: %v", err)
		}
		for _, r := range reports {
			if r.Found > 0 || r.Error != "" {
				d.say("%s  Reconciled %s: %s", time.Now().Format(time.TimeOnly), r.Provider, summary(&r))
			}
		}
		if err := topics.Pause(ctx, time.Minute); err != nil {
			return err
		}
	}
}

// summary shows a report's most telling difference: what a lost webhook
// caused, before the fees and plans that no webhook carries.
func summary(r *topics.Report) string {
	if r.Error != "" {
		return string(r.Error)
	}
	text := fmt.Sprintf("corrected %d of %d differences", r.Found-r.Unresolved, r.Found)
	for _, field := range []string{"exists", "status", "refunded"} {
		for _, d := range r.Differences {
			switch {
			case d.Field != field || d.Unresolved:
			case field == "exists":
				return fmt.Sprintf("%s. For one, the %s %s was missing", text, d.Kind, d.Object)
			default:
				return fmt.Sprintf("%s. For one, %s of %s was %s and is %s", text, field, d.Object, d.Ours, d.Theirs)
			}
		}
	}
	return text
}
