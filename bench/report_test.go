package main

import (
	"strings"
	"testing"
)

func TestTargetsAreJudgedOnTheMedian(t *testing.T) {
	var scores scorecard
	for _, value := range []float64{9, 4, 4.5} {
		scores.add("rate", value, atLeast(5))
		scores.add("memory", value, atMost(5))
	}
	var out strings.Builder
	scores.print(&out)
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"| rate | 4.50 | 4.00 to 9.00 | 3 | at least 5 | MISSED |",
		"| memory | 4.50 | 4.00 to 9.00 | 3 | at most 5 | met |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in%s", want, &out)
		}
	}
}

func TestPercentile(t *testing.T) {
	var values []int
	for i := 200; i > 0; i-- {
		values = append(values, i)
	}
	if p50, p99, only := percentile(values, 50), percentile(values, 99), percentile([]int{7}, 99); p50 != 100 || p99 != 198 || only != 7 {
		t.Errorf("got %d, %d and %d", p50, p99, only)
	}
}
