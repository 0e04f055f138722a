package faults

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is only ever used up by a failure.
const patience = 3 * time.Minute

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "pledger-faults"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	defer cleanKafka()
	m.Run()
}

var binary = sync.OnceValues(func() (string, error) {
	// Go's test cache watches the folders that a test reads, not those that its children read.
	if err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && (entry.Name()[0] == '.' || entry.Name() == "pledger-data") {
			return filepath.SkipDir
		}
		return err
	}); err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "pledger")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../cmd/pledger").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building pledger: %w\n%s", err, out)
	}
	return path, nil
})

// setting reads the number in PLEDGER_TEST_name.
func setting(t testing.TB, name string, usual int) int {
	text := os.Getenv("PLEDGER_TEST_" + name)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("PLEDGER_TEST_%s must be a whole number, not %q", name, text)
	}
	return n
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, every time.Duration, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(every) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Ports come from below the range for outgoing connections, one of which could
// otherwise take a server's port while it is down.
var nextPort = 11000 + os.Getpid()%16*500

// reservePorts returns the first of n consecutive free ports.
func reservePorts(n int) int {
	first := nextPort
	for ; nextPort < first+n; nextPort++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", nextPort)); err == nil {
			listener.Close()
		} else if nextPort < 32768 {
			first = nextPort + 1
		}
	}
	return first
}

func freeAddr() string { return fmt.Sprint("127.0.0.1:", reservePorts(1)) }
