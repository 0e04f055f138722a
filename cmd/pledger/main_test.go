package main

import (
	"bytes"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

// TestMain lets the test binary stand in for pledger.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_PLEDGER") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func pledger(t *testing.T, env []string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(env, "RUN_AS_PLEDGER=1"), t.TempDir(), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), errs.String()
}

func TestCommandsAndTheirExitStatuses(t *testing.T) {
	world := sim.New(sim.Config{Seed: 1, Gifts: 3})
	p := testkit.Start(t, func(s *app.Settings) { s.APIToken = "token" })
	p.Send(sim.Usual.Schedule(world.Events()))
	env := []string{"PLEDGER_URL=" + p.ViewsURL() + "/\r", "PLEDGER_API_TOKEN=token ", "PLEDGER_PARTITIONS="}
	_, backup, _ := pledger(t, env, "export", "events")
	whole, cut := filepath.Join(t.TempDir(), "whole"), filepath.Join(t.TempDir(), "cut")
	for path, text := range map[string]string{whole: backup, cut: backup[:len(backup)/2]} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"--version"}, 0, "pledger "},
		{[]string{"ready"}, 0, ""},
		{[]string{"verify"}, 0, "agree with the events"},
		{[]string{"reprocess", "--since", "2020-01-01"}, 0, "deliveries again"},
		{[]string{"import", whole}, 0, "Imported 0 deliveries"},
		{[]string{"import", cut}, 1, "cut off"},
		{[]string{"verify", "--api-token", "wrong"}, 1, "PLEDGER_API_TOKEN"},
		{[]string{"verify", "--url", p.IngestURL()}, 1, "views port"},
		{[]string{"reprocess", "--since", "01/02/2026"}, 2, "since"},
		{[]string{"verify", "--url", "8081"}, 2, "--url"},
		{[]string{"import", "missing"}, 2, "missing"},
		{[]string{"serve"}, 2, "PLEDGER_STRIPE_WEBHOOK_SECRET"},
		{[]string{"serv"}, 2, "--help"},
	} {
		if status, stdout, stderr := pledger(t, env, c.args...); status != c.status || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("pledger %v: status %d, %q %q; want %d and %q", c.args, status, stdout, stderr, c.status, c.says)
		}
	}
	p.Stop()
	if status, stdout, stderr := pledger(t, nil, "export", "events", "--offline", "--data-dir", p.Settings.DataDir); status != 0 || stdout != backup {
		t.Errorf("the offline export differs: status %d, %s", status, stderr)
	}
}

func TestKcatReadsTheDocumentsThatTheAPIServes(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("kcat is not installed")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	world := sim.New(sim.Config{Seed: 2, Gifts: 10, Eventful: 5})
	p := testkit.Start(t, func(s *app.Settings) { s.KafkaAddr = free.Addr().String() })
	p.Send(sim.Usual.Schedule(world.Events()))
	p.Settle()
	served, read := map[string]bool{}, map[string]bool{}
	paths := []string{"/v1/subscriptions"}
	for _, gift := range world.Gifts {
		paths = append(paths, "/v1/subscriptions/stripe/"+gift.ID+"/contributions")
	}
	for _, path := range paths {
		documents, err := p.Views().List(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		for _, document := range documents {
			served[string(document)] = true
		}
	}
	for _, topic := range []string{p.Cluster().Subscriptions, p.Cluster().Contributions} {
		out, err := exec.CommandContext(t.Context(), "kcat", "-b", p.Settings.KafkaAddr, "-C", "-e", "-q", "-K", " ", "-t", topic).Output()
		if err != nil {
			t.Fatal(err)
		}
		newest := map[string]string{}
		for line := range strings.Lines(string(out)) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			newest[key] = value
		}
		for _, document := range newest {
			if document != "" {
				read[document] = true
			}
		}
	}
	if len(served) < 20 || !maps.Equal(read, served) {
		t.Errorf("kcat read %d documents and the API served %d, or others", len(read), len(served))
	}
}
