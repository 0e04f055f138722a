package console

import (
	"strings"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/views"
)

func TestMoneyHasItsCurrencysDecimals(t *testing.T) {
	for _, c := range []struct {
		amount         int64
		currency, want string
	}{
		{2500, "USD", "$25.00"}, {5, "EUR", "€0.05"}, {-123456789, "GBP", "−£1,234,567.89"}, {100000, "INR", "₹1,000.00"},
		{2500, "JPY", "¥2,500"}, {2500, "KWD", "KWD\u00a02.500"}, {0, "CAD", "CAD\u00a00.00"}, {999, "KRW", "KRW\u00a0999"},
	} {
		if got := money(c.amount, c.currency); got != c.want {
			t.Errorf("%d %s: got %q, want %q", c.amount, c.currency, got, c.want)
		}
	}
}

func TestPledgeSaysOnlyWhatIsKnown(t *testing.T) {
	amount := new(int64(1000))
	for want, got := range map[string]string{
		"":                      pledge(nil, "USD", "month", new(1)),
		"$10.00":                pledge(amount, "USD", "", nil),
		"$10.00 a month":        pledge(amount, "USD", "month", new(1)),
		"$10.00 every 3 months": pledge(amount, "USD", "month", new(3)),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryStatusHasALabel(t *testing.T) {
	for _, status := range ledger.Statuses {
		if statusLabels[status].Text == "" {
			t.Errorf("%s has no label", status)
		}
	}
}

func TestChartsStayInTheirFrameAndToScale(t *testing.T) {
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	months := []time.Time{start, start.AddDate(0, 1, 0), start.AddDate(0, 2, 0)}
	for _, values := range [][]int64{{0, 0, 0}, {1, 2, 3}, {10000, -5000, 20000}, {-7, -1, -300}, {ledger.MaxAmount * 1000, 1, 0}} {
		c := barChart("Giving", "USD", months, series{Name: "Kept", Values: values})
		if len(c.Rules) < 2 || len(c.Rules) > 7 {
			t.Errorf("%v: %d rules", values, len(c.Rules))
		}
		for i, m := range c.Months {
			if bar := m.Marks[0]; !(bar.Y >= 0 && bar.Height >= 0 && bar.Y+bar.Height <= 100.01 && bar.X+bar.Width <= 100) {
				t.Errorf("%v: bar %d is %+v", values, i, bar)
			}
		}
	}
	c := barChart("Giving", "USD", months, series{Name: "Kept", Values: []int64{100000, -50000, 200000}})
	up, down, top := c.Months[0].Marks[0], c.Months[1].Marks[0], c.Months[2].Marks[0]
	if top.Y != 0 || top.Height != 66.67 || up.Height != 33.34 || down.Y != top.Height || down.Height != 16.66 {
		t.Errorf("bars %+v, %+v, %+v", up, down, top)
	}
	if got := strings.Join(column(c.Rules, func(r rule) string { return r.Label }), " "); got != "−$1k $0 $1k $2k" {
		t.Errorf("axis %q", got)
	}
	if want := "Giving. Kept: $1,000.00 in Jan 2025, $2,000.00 in Mar 2025."; c.Summary != want {
		t.Errorf("summary %q, want %q", c.Summary, want)
	}
}

func TestOnlyLocalPathsFollowSignIn(t *testing.T) {
	for _, target := range []string{
		"", "https://example.org/", "//example.org", "///example.org", `/\example.org`, "/\t/example.org", "/%2fexample.org/ x",
		"/%5cexample.org", "javascript:alert(1)", "example.org", " //example.org",
	} {
		if got := localPath(target); got != "/" {
			t.Errorf("%q leads to %q", target, got)
		}
	}
	if target := "/subscriptions?q=a%40example.org"; localPath(target) != target {
		t.Errorf("%q leads to %q", target, localPath(target))
	}
}

func TestCookieEndsWithItsTimeOrItsToken(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	s := newSessions("admin", "reader")
	cookie, err := s.issue(views.ReadAccess, now.Unix()+60)
	if err != nil {
		t.Fatal(err)
	}
	if got := s.check(cookie, now); got != views.ReadAccess {
		t.Errorf("a fresh cookie opens %v", got)
	}
	for name, got := range map[string]views.Access{
		"expired":       s.check(cookie, now.Add(time.Minute)),
		"extended":      s.check(strings.Replace(cookie, "1800000060", "1900000060", 1), now),
		"cut short":     s.check(cookie[:len(cookie)-1], now),
		"empty":         s.check("", now),
		"token changed": newSessions("admin", "").check(cookie, now),
	} {
		if got != views.NoAccess {
			t.Errorf("%s: opens %v", name, got)
		}
	}
}
