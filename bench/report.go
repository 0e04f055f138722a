package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// figure is one measured value; its column names the unit.
type figure struct {
	column string
	value  float64
}

// table gathers the figures of repeated runs, and shows the median of each.
type table struct {
	rows, columns []string
	values        map[[2]string][]float64
}

func (t *table) add(row string, figures ...figure) {
	if t.values == nil {
		t.values = map[[2]string][]float64{}
	}
	t.rows = appendNew(t.rows, row)
	for _, f := range figures {
		t.columns = appendNew(t.columns, f.column)
		cell := [2]string{row, f.column}
		t.values[cell] = append(t.values[cell], f.value)
	}
}

func (t *table) median(row, column string) float64 { return median(t.values[[2]string{row, column}]) }

func (t *table) print(w io.Writer, title string) {
	if len(t.rows) == 0 {
		return
	}
	lines := [][]string{append([]string{title}, t.columns...)}
	for _, row := range t.rows {
		line := []string{row}
		for _, column := range t.columns {
			text := ""
			if values := t.values[[2]string{row, column}]; len(values) > 0 {
				text = number(median(values))
			}
			line = append(line, text)
		}
		lines = append(lines, line)
	}
	printMarkdown(w, lines)
}

// target is a bound on a figure.
type target struct {
	atMost bool
	bound  float64
}

func atLeast(bound float64) target { return target{bound: bound} }
func atMost(bound float64) target  { return target{atMost: true, bound: bound} }

func (t target) met(value float64) bool {
	return t.atMost && value <= t.bound || !t.atMost && value >= t.bound
}

func (t target) String() string {
	if t.atMost {
		return fmt.Sprintf("at most %g", t.bound)
	}
	return fmt.Sprintf("at least %g", t.bound)
}

// scorecard holds the figures that have targets, one value for each repeat.
type scorecard []*score

type score struct {
	name   string
	target target
	values []float64
}

func (s *scorecard) add(name string, value float64, t target) {
	i := slices.IndexFunc(*s, func(known *score) bool { return known.name == name })
	if i < 0 {
		i = len(*s)
		*s = append(*s, &score{name: name, target: t})
	}
	(*s)[i].values = append((*s)[i].values, value)
}

func (s scorecard) print(w io.Writer) {
	if len(s) == 0 {
		return
	}
	lines := [][]string{{"Figure", "Median", "Range", "Runs", "Target", "Result"}}
	for _, score := range s {
		middle, result := median(score.values), "MISSED"
		if score.target.met(middle) {
			result = "met"
		}
		spread := number(slices.Min(score.values)) + " to " + number(slices.Max(score.values))
		lines = append(lines, []string{score.name, number(middle), spread, strconv.Itoa(len(score.values)), score.target.String(), result})
	}
	printMarkdown(w, lines)
}

// printMarkdown writes a table that reads in a terminal and pastes into the docs.
func printMarkdown(w io.Writer, lines [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	fmt.Fprintln(aligned)
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(line, "\t| "))
	}
	aligned.Flush()
}

// number keeps three significant digits, and every digit before the point.
func number(value float64) string {
	decimals := 0
	if size := math.Abs(value); size > 0 && size < 100 {
		decimals = 2 - int(math.Floor(math.Log10(size)))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the lowest value that p percent of the values do not exceed.
func percentile[T cmp.Ordered](values []T, p int) (value T) {
	if len(values) == 0 {
		return value
	}
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
