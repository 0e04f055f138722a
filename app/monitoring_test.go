package app_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

// scrapeBusyService returns pledger's own metrics once every role has done some work.
func scrapeBusyService(t *testing.T) (families map[string]*dto.MetricFamily) {
	crm := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(crm.Close)
	w := sim.New(sim.Config{Start: time.Now().Add(-time.Hour), End: time.Now()})
	w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.Pay() })
	api, err := sim.Serve(w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { api.Close() })
	p := testkit.StartFor(t, w, func(s *app.Settings) {
		s.NotifyURL, s.NotifySecret, s.NotifyDelay, s.NotifyFrom = crm.URL, "whsec_"+strings.Repeat("AAAA", 8), 0, "2020-01-01"
		s.StripeAPIKey, s.StripeAPIURL, s.ReconcileEvery = sim.StripeKey, api.StripeURL, 0
	})
	p.Send(sim.InOrder(w.Events()))
	if status, answer := p.Do(http.MethodPost, "/v1/reconcile", nil); status != http.StatusOK {
		t.Fatalf("reconcile: %d %s", status, answer)
	}
	testkit.Eventually(t, "a notice is sent and a run is complete", func() bool {
		p.Settle()
		_, text := p.Do(http.MethodGet, "/metrics", nil)
		parser := expfmt.NewTextParser(model.UTF8Validation)
		if families, err = parser.TextToMetricFamilies(bytes.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		return families["pledger_notices_post_seconds"] != nil && families["pledger_reconcile_last_complete_timestamp_seconds"] != nil
	})
	maps.DeleteFunc(families, func(name string, _ *dto.MetricFamily) bool { return !strings.HasPrefix(name, "pledger_") })
	return families
}

func labelsOf(family *dto.MetricFamily) (names []string) {
	for _, label := range family.GetMetric()[0].GetLabel() {
		names = append(names, label.GetName())
	}
	return names
}

func TestMonitoringMatchesTheRealMetrics(t *testing.T) {
	families := scrapeBusyService(t)

	t.Run("the page lists each, with its type and labels", func(t *testing.T) {
		page, err := os.ReadFile("../docs/monitoring.md")
		if err != nil {
			t.Fatal(err)
		}
		rows := regexp.MustCompile(`(?m)^\| .(pledger_\w+). \| (\w+) \|([^|]*)\|`).FindAllStringSubmatch(string(page), -1)
		listed := map[string]string{}
		for _, row := range rows {
			if listed[row[1]] = fmt.Sprint(row[2], regexp.MustCompile(`\w+`).FindAllString(row[3], -1)); families[row[1]] == nil {
				t.Errorf("docs/monitoring.md lists %s, which does not exist", row[1])
			}
		}
		for name, family := range families {
			if want := fmt.Sprint(strings.ToLower(family.GetType().String()), labelsOf(family)); listed[name] != want {
				t.Errorf("docs/monitoring.md has %q for %s, which is a %s", listed[name], name, want)
			}
		}
	})

	t.Run("the alerts name only metrics and labels that exist", func(t *testing.T) {
		var file struct {
			Groups []struct {
				Rules []struct{ Alert, Expr string }
			}
		}
		text, err := os.ReadFile("../deploy/alerts.yml")
		if err == nil {
			err = yaml.Unmarshal(text, &file)
		}
		if err != nil {
			t.Fatal(err)
		}
		selectors, labels := regexp.MustCompile(`(pledger_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)!?=`)
		var checked int
		for _, rule := range file.Groups[0].Rules {
			for _, selector := range selectors.FindAllStringSubmatch(rule.Expr, -1) {
				checked++
				family := families[selector[1]]
				if whole := families[strings.TrimSuffix(selector[1], "_count")]; whole.GetType() == dto.MetricType_HISTOGRAM {
					family = whole
				}
				if family == nil {
					t.Errorf("%s names %s, which does not exist", rule.Alert, selector[1])
					continue
				}
				for _, label := range labels.FindAllStringSubmatch(selector[2], -1) {
					if !slices.Contains(labelsOf(family), label[1]) {
						t.Errorf("%s asks %s for the label %s, which it lacks", rule.Alert, selector[1], label[1])
					}
				}
			}
		}
		if checked == 0 {
			t.Error("the rules name no metric")
		}
	})
}
