package faults

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pledger/testkit/sim"
)

// A node is one `pledger serve`, which keeps its folder and ports across restarts.
type node struct {
	t             testing.TB
	dataDir, log  string
	ingest, views string // origins
	health        string // the one of them that its roles open
	settings      []string

	cmd    *exec.Cmd
	exited chan struct{}
}

// node prepares a process. Settings are flags' environment names without PLEDGER_.
func (r *rig) node(roles string, settings ...string) *node {
	dir, ingest, views := r.t.TempDir(), freeAddr(), freeAddr()
	n := &node{t: r.t, dataDir: filepath.Join(dir, "data"), log: filepath.Join(dir, "log"), ingest: "http://" + ingest, views: "http://" + views}
	if n.health = n.views; roles == "ingest" {
		n.health = n.ingest
	}
	n.settings = slices.Concat([]string{"ROLES=" + roles, "INGEST_ADDR=" + ingest, "VIEWS_ADDR=" + views, "URL=" + n.views}, r.settings, settings)
	r.t.Cleanup(func() {
		n.kill()
		if r.t.Failed() {
			log := n.output()
			r.t.Logf("the log of %s at %s ends:\n%s", roles, n.health, log[max(0, len(log)-4000):])
		}
	})
	return n
}

// command leaves out the caller's PLEDGER_ variables, which could point at a real broker or CRM.
func (n *node) command(ctx context.Context, args ...string) *exec.Cmd {
	path, err := binary()
	check(n.t, err)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PLEDGER_") })
	for _, s := range append([]string{"DATA_DIR=" + n.dataDir}, n.settings...) {
		cmd.Env = append(cmd.Env, "PLEDGER_"+s)
	}
	return cmd
}

// run runs a command that must succeed.
func (n *node) run(args ...string) []byte {
	n.t.Helper()
	var stderr strings.Builder
	cmd := n.command(patient(n.t), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		n.t.Fatalf("pledger %s: %v\n%.3000s\n%.3000s", args, err, out, &stderr)
	}
	return out
}

// launch starts the process without waiting for it. The settings last for this run.
func (n *node) launch(settings ...string) *node {
	log, err := os.OpenFile(n.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(n.t, err)
	defer log.Close()
	cmd, exited := n.command(context.Background(), "serve"), make(chan struct{})
	for _, s := range settings {
		cmd.Env = append(cmd.Env, "PLEDGER_"+s)
	}
	cmd.Stdout, cmd.Stderr = log, log
	check(n.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // stop reads the outcome from ProcessState
		close(exited)
	}()
	n.cmd, n.exited = cmd, exited
	return n
}

func (n *node) start(settings ...string) *node {
	n.t.Helper()
	n.launch(settings...).awaitReady()
	return n
}

var prober = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *node) ready() bool {
	resp, err := prober.Get(n.health + "/readyz")
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (n *node) awaitReady() {
	n.t.Helper()
	eventually(n.t, "pledger is ready", 10*time.Millisecond, func() bool {
		if !n.running() {
			n.t.Fatalf("pledger ended by itself: %s", n.cmd.ProcessState)
		}
		return n.ready()
	})
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.cmd != nil
	}
}

func (n *node) signal(s syscall.Signal) { check(n.t, n.cmd.Process.Signal(s)) }

func (n *node) kill() {
	if n.running() {
		_ = n.cmd.Process.Kill() // fails only if it has just ended
		<-n.exited
	}
}

// stop sends SIGTERM, and wants a clean exit.
func (n *node) stop() {
	n.t.Helper()
	n.signal(syscall.SIGTERM)
	if code := n.exitCode(); code != 0 {
		n.t.Fatalf("pledger exited with %d after SIGTERM", code)
	}
}

func (n *node) exitCode() int {
	n.t.Helper()
	eventually(n.t, "pledger exits", 5*time.Millisecond, func() bool { return !n.running() })
	return n.cmd.ProcessState.ExitCode()
}

// refuses wants the process to exit with a message that has the given words.
func (n *node) refuses(words string, settings ...string) {
	n.t.Helper()
	before := len(n.output())
	if code := n.launch(settings...).exitCode(); code == 0 || !strings.Contains(n.output()[before:], words) {
		n.t.Fatalf("pledger exited with %d, and should have refused with %q", code, words)
	}
}

func (n *node) output() string {
	log, _ := os.ReadFile(n.log)
	return string(log)
}

func (n *node) api() sim.Views { return sim.Views{URL: n.views} }

func (n *node) settle() {
	n.t.Helper()
	check(n.t, n.api().Settle(patient(n.t)))
}

func (n *node) brokerDir(elements ...string) string {
	return filepath.Join(n.dataDir, "broker", filepath.Join(elements...))
}

// dropCaches leaves only the embedded broker's log.
func (n *node) dropCaches() {
	entries, err := os.ReadDir(n.dataDir)
	check(n.t, err)
	for _, entry := range entries {
		if path := filepath.Join(n.dataDir, entry.Name()); path != n.brokerDir() {
			check(n.t, os.RemoveAll(path))
		}
	}
}

func (n *node) compacting() bool {
	_, err := os.Stat(n.brokerDir("compacting"))
	return err == nil
}

func (n *node) count(words string) int { return strings.Count(n.output(), words) }
