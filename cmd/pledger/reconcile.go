package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"pledger/topics"
)

// shownDifferences is how many fit in a table that someone will read.
const shownDifferences = 100

type reconcileCommand struct {
	Client   client `embed:""`
	Provider string `placeholder:"NAME" help:"Only this provider: stripe, paypal or razorpay."`
	DryRun   bool   `help:"Report the differences and append nothing."`
	Full     bool   `help:"Read the whole history, and not only what is recent or unfinished."`
	JSON     bool   `name:"json" help:"Print each provider's report as one line of JSON."`
}

func (r *reconcileCommand) Run(ctx context.Context) error {
	query := url.Values{"provider": {r.Provider}, "dry_run": {strconv.FormatBool(r.DryRun)}, "full": {strconv.FormatBool(r.Full)}}
	var reports []topics.Report
	if err := r.Client.follow(ctx, "/v1/reconcile", query, nil, &progressBar{}, &reports); ctx.Err() != nil {
		return errors.New("stopped waiting; the run goes on, and /v1/reconciliations will have its report")
	} else if err != nil {
		return err
	}
	var problems []string
	for i, report := range reports {
		if r.JSON {
			if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
				return err
			}
		} else {
			fmt.Print(strings.Repeat("\n", min(i, 1)))
			printReport(os.Stdout, &report)
		}
		switch {
		case report.Clean():
		case report.Error != "":
			problems = append(problems, fmt.Sprintf("%s: %s", report.Provider, printable(string(report.Error))))
		case report.DryRun:
			problems = append(problems, fmt.Sprintf("%s: %d differences; run it without --dry-run to correct them", report.Provider, report.Found))
		default:
			problems = append(problems, fmt.Sprintf("%s: %d differences are unresolved; look them up in the provider's dashboard", report.Provider, report.Unresolved))
		}
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func printReport(w io.Writer, r *topics.Report) {
	extent := "what is recent or unfinished"
	if r.Resumed {
		extent = "the rest of a full pass"
	} else if r.Full {
		extent = "full pass"
	}
	if r.DryRun {
		extent += ", dry run"
	}
	fmt.Fprintf(w, "%s: %s (%s)\n", r.Provider, r.Outcome, extent)
	fmt.Fprintf(w, "Compared %d events and objects in %d calls and %s. Differences: %d. Events appended: %d.\n",
		r.Compared, r.Calls, r.FinishedAt.Std().Sub(r.StartedAt.Std()).Round(10*time.Millisecond), r.Found, r.Appended)
	if shown := r.Differences[:min(len(r.Differences), shownDifferences)]; len(shown) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nKIND\tOBJECT\tSUBSCRIPTION\tFIELD\tOURS\tTHEIRS\tRESULT")
		for _, d := range shown {
			result := "corrected"
			if d.Unresolved {
				result = "unresolved"
			} else if d.Correction == "" {
				result = "not appended"
			}
			cells := []string{d.Kind, d.Object, string(d.Subscription), d.Field, cell(d.Ours), cell(d.Theirs), result}
			for i := range cells {
				cells[i] = cmp.Or(printable(cells[i]), "-")
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		_ = table.Flush()
		if more := r.Found - len(shown); more > 0 {
			fmt.Fprintf(w, "… and %d more. --json lists up to 1000.\n", more)
		}
	}
	for _, gap := range r.NotCovered {
		fmt.Fprintf(w, "Not covered: %s: %s\n", printable(gap.What), printable(gap.Why))
	}
}

// cell shows a JSON value without its quotes, cut to a column's width.
func cell(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	if runes := []rune(text); len(runes) > 40 {
		return string(runes[:39]) + "…"
	}
	return text
}

// printable keeps a donor's or a provider's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
