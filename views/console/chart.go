package console

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"pledger/ledger"
)

// series is one figure for each month of a chart.
type series struct {
	Name   string
	Tone   tone
	Values []int64
	// Unplotted keeps the series to the table of figures.
	Unplotted bool
}

// chart is a plot by month, with the same figures as a table. Positions are
// percentages of the plot's width and height, from its top left corner.
type chart struct {
	Title, Summary string
	Series         []series
	Rules          []rule
	Months         []chartMonth
	// Line and Area are the points of a line chart, and empty for bars.
	Line, Area string
}

type rule struct {
	Y     float64
	Label string
}

type chartMonth struct {
	X           float64
	Short, Long string
	// Minor marks a name that a narrow screen leaves out.
	Minor bool
	// Unfinished marks the month that is still running.
	Unfinished bool
	Marks      []mark
	Figures    []string
}

type mark struct {
	X, Y, Width, Height float64
	Tone                tone
	Tip                 string
}

// barChart plots amounts of one currency or, without a currency, counts.
func barChart(title, currency string, months []time.Time, all ...series) *chart {
	write, unit := number[int64], 1.0
	if currency != "" {
		write = func(amount int64) string { return money(amount, currency) }
		unit = math.Pow10(ledger.Exponent(currency))
	}
	c := &chart{Title: title, Series: all}
	var plotted []series
	var low, high float64
	for _, s := range all {
		if !s.Unplotted {
			plotted = append(plotted, s)
			for _, v := range s.Values {
				low, high = min(low, float64(v)/unit), max(high, float64(v)/unit)
			}
		}
	}
	step := roundStep((high - low) / 4)
	low, high = math.Floor(low/step)*step, max(math.Ceil(high/step), 1)*step
	y := func(v float64) float64 { return hundredths((high - v) / (high - low) * 100) }
	for v := low; v <= high; v += step {
		c.Rules = append(c.Rules, rule{y(v), compact(v, symbols[currency])})
	}

	slot := 100 / float64(len(months))
	width := slot * 0.66 / float64(len(plotted))
	for i, month := range months {
		toGo := len(months) - 1 - i
		m := chartMonth{
			X: hundredths(slot * (float64(i) + 0.5)), Short: month.Format("Jan"), Long: month.Format("Jan 2006"),
			Minor: toGo%2 == 1, Unfinished: toGo == 0,
		}
		for k, s := range plotted {
			v := float64(s.Values[i]) / unit
			m.Marks = append(m.Marks, mark{
				X: hundredths(slot*(float64(i)+0.17) + width*float64(k)), Width: hundredths(width * 0.92),
				Y: y(max(v, 0)), Height: hundredths(math.Abs(y(v) - y(0))),
				Tone: s.Tone, Tip: fmt.Sprintf("%s, %s: %s", s.Name, m.Long, write(s.Values[i])),
			})
		}
		for _, s := range all {
			m.Figures = append(m.Figures, write(s.Values[i]))
		}
		c.Months = append(c.Months, m)
	}

	first, last := c.Months[0], c.Months[len(months)-1]
	c.Summary = title + "."
	for _, s := range plotted {
		c.Summary += fmt.Sprintf(" %s: %s in %s, %s in %s.", s.Name, write(s.Values[0]), first.Long, write(s.Values[len(months)-1]), last.Long)
	}
	return c
}

// lineChart plots one amount that is never negative.
func lineChart(title, currency string, months []time.Time, s series) *chart {
	c := barChart(title, currency, months, s)
	points := make([]string, len(c.Months))
	for i, m := range c.Months {
		points[i] = fmt.Sprintf("%g,%g", m.X, m.Marks[0].Y)
	}
	c.Line = strings.Join(points, " ")
	c.Area = fmt.Sprintf("%g,100 %s %g,100", c.Months[0].X, c.Line, c.Months[len(points)-1].X)
	return c
}

// roundStep returns the first of 1, 2, 5, 10, 20, 50 … that is not below least.
func roundStep(least float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if step >= least {
				return step
			}
		}
	}
}

// compact writes a round number for an axis: 1500 is "1.5k".
func compact(v float64, symbol string) string {
	if v < 0 {
		return "−" + compact(-v, symbol)
	}
	suffixes := []string{"", "k", "m", "bn", "tn"}
	for v >= 1000 && len(suffixes) > 1 {
		v, suffixes = v/1000, suffixes[1:]
	}
	return symbol + strconv.FormatFloat(v, 'f', -1, 64) + suffixes[0]
}

func hundredths(v float64) float64 { return math.Round(v*100) / 100 }
