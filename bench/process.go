package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// patience bounds every wait, so that a stuck contender fails the run.
const patience = 20 * time.Minute

// process is a child whose output goes to a log file.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // set before exited is closed
}

// start runs cmd in the background, adding its output to logFile.
func start(cmd *exec.Cmd, logFile string) (*process, error) {
	file, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stderr = file
	if cmd.Stdout == nil {
		cmd.Stdout = file
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: logFile, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// stop asks the process to end and reports whether it did so cleanly.
func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.exited:
		return p.explain(p.err)
	case <-time.After(2 * time.Minute):
		p.kill()
		return p.explain(errors.New("did not stop on SIGTERM"))
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// await calls done at the given interval until it is true, or the process ends.
func (p *process) await(ctx context.Context, what string, every time.Duration, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reminder := time.NewTicker(30 * time.Second)
	defer reminder.Stop()
	for !done() {
		select {
		case <-reminder.C:
			log.Printf("  not yet %s; the log is %s", what, p.log)
		case <-p.exited:
			return p.explain(fmt.Errorf("ended (%s) before it was %s", p.cmd.ProcessState, what))
		case <-ctx.Done():
			return p.explain(fmt.Errorf("not %s: %w", what, ctx.Err()))
		case <-time.After(every):
		}
	}
	return nil
}

// awaitReady waits for a 200 from /readyz.
func (p *process) awaitReady(ctx context.Context, addr string) error {
	return p.await(ctx, "ready", 10*time.Millisecond, func() bool {
		_, err := get(ctx, addr, "/readyz")
		return err == nil
	})
}

// explain adds the end of the log to an error, since the scratch folder is deleted.
func (p *process) explain(err error) error {
	if err == nil {
		return nil
	}
	text, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, tail(text))
}

// run runs cmd to its end. It returns the standard output unless that is redirected.
func run(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stderr = &stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, tail([]byte(stdout.String()+stderr.String())))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func tail(text []byte) []byte { return text[max(0, len(text)-2000):] }

// nextPort stays below the ports that Linux gives to outgoing connections, one
// of which could otherwise take a port while its server restarts.
var nextPort = 21000 + os.Getpid()%100*100

// freePorts returns the first of n consecutive loopback ports that nothing listens on.
func freePorts(n int) int {
	for found := 0; found < n; nextPort++ {
		found++
		if listener, err := net.Listen("tcp", loopback(nextPort)); err == nil {
			listener.Close()
		} else if errors.Is(err, syscall.EADDRINUSE) {
			found = 0
		}
	}
	return nextPort - n
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// folderSize sums the sizes of the files under dir, but for those that vanish meanwhile.
func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
