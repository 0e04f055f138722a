// Package embedded runs a Kafka-compatible broker inside the process, on one
// machine's disk.
//
// The protocol is spoken by franz-go's kfake, which was written for tests. No
// client talks to it directly: each connection goes through a relay that checks
// frames, syncs every write before anyone hears of it, and outlives restarts of
// kfake. The files are checked before kfake sees them, and compacted on a copy.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// MaxMessageBytes is the largest record batch, unless a topic sets its own limit.
const MaxMessageBytes = 16 << 20

// inProcessAddr is advertised when no port is open. Only Dial reaches it.
const inProcessAddr = "embedded.invalid:9092"

// Config says where and how a Broker runs.
type Config struct {
	// Dir is the broker's own folder. It is made private and locked.
	Dir string
	// Events names the topic that cannot be rebuilt, so is never deleted or compacted.
	Events string
	// KafkaAddr is a loopback address for Kafka clients; empty opens no port.
	KafkaAddr string
	// CompactBytes is the growth of compacted topics that earns a compaction,
	// however busy the broker is. Zero leaves it to the broker.
	CompactBytes int64
	// Log defaults to discarding.
	Log *slog.Logger

	// For tests.
	segmentBytes int64
	syncFile     func(*os.File) error
	reached      func(compactionStep string)
}

// Broker is a running embedded broker.
type Broker struct {
	cfg  Config
	addr string
	lock *flock.Flock
	port net.Listener

	// mu is held for reading by requests, and for writing to replace the
	// engine or to change its topics.
	mu     sync.RWMutex
	engine *engine

	traffic traffic // for the compactor alone

	broken  chan struct{} // wakes maintain when the engine has failed
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

// Open checks the log in cfg.Dir and starts serving it. It refuses a folder
// that another process uses, and a log that has lost confirmed records.
func Open(cfg Config) (_ *Broker, err error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.segmentBytes = cmp.Or(cfg.segmentBytes, 16<<20)
	if cfg.syncFile == nil {
		cfg.syncFile = (*os.File).Sync
	}
	if cfg.reached == nil {
		cfg.reached = func(string) {}
	}
	b := &Broker{cfg: cfg, addr: inProcessAddr, broken: make(chan struct{}, 1)}
	b.ctx, b.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			b.Close()
		}
	}()

	if b.lock, err = lockFolder(cfg.Dir); err != nil {
		return nil, err
	}
	if cfg.KafkaAddr != "" {
		if b.port, err = listenOnLoopback(cfg.KafkaAddr); err != nil {
			return nil, err
		}
		b.addr = b.port.Addr().String()
	}
	// Members saved at the last shutdown are gone, and a group would wait for them.
	if err := os.RemoveAll(sessionsPath(cfg.Dir)); err != nil {
		return nil, err
	}
	if b.engine, err = b.startEngine(nil); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(compactingDir(cfg.Dir)); err != nil {
		return nil, err
	}
	b.workers.Go(b.maintain)
	b.workers.Go(b.compactInBackground)
	if b.port != nil {
		b.workers.Go(b.accept)
	}
	return b, nil
}

func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the broker's folder; check --data-dir: %w", err)
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the broker's folder private; check --data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by another pledger process: stop that one, or give this one another --data-dir", dir)
	}
	return lock, nil
}

func listenOnLoopback(addr string) (net.Listener, error) {
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--kafka-addr %q is not an address such as 127.0.0.1:9092: %w", addr, err)
	}
	if !tcp.IP.IsLoopback() {
		return nil, fmt.Errorf("--kafka-addr %q is not a loopback address, and the embedded broker has no authentication: use 127.0.0.1:%d, or Kafka with --brokers", addr, tcp.Port)
	}
	port, err := net.Listen("tcp", tcp.String())
	if err != nil {
		return nil, fmt.Errorf("--kafka-addr: %w", err)
	}
	return port, nil
}

// Seeds returns the bootstrap addresses. They are real only if KafkaAddr is set.
func (b *Broker) Seeds() []string { return []string{b.addr} }

// Dial connects to the broker in memory, whatever the address.
func (b *Broker) Dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	b.mu.RLock() // orders the new worker before Close's wait
	defer b.mu.RUnlock()
	if b.ctx.Err() != nil {
		return nil, fmt.Errorf("embedded broker: %w", net.ErrClosed)
	}
	b.workers.Go(func() { b.relay(server, maxInsideFrame) })
	return client, nil
}

func (b *Broker) accept() {
	for b.ctx.Err() == nil {
		conn, err := b.port.Accept()
		if err != nil {
			b.sleep(100 * time.Millisecond) // out of descriptors, or closing
			continue
		}
		b.workers.Go(func() { b.relay(conn, maxOutsideFrame) })
	}
}

// Close waits for the writes in progress, then drops every connection.
func (b *Broker) Close() (err error) {
	b.closing.Do(func() {
		b.stop()
		if b.port != nil {
			b.port.Close()
		}
		b.mu.Lock()
		if b.engine != nil {
			err = b.engine.close()
		}
		b.mu.Unlock()
		b.workers.Wait()
		if b.lock != nil {
			err = errors.Join(err, b.lock.Unlock())
		}
	})
	return err
}

func (b *Broker) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
	}
}

// maintain replaces an engine that has failed.
func (b *Broker) maintain() {
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-b.broken:
			b.recover()
		}
	}
}

// recover restarts a failed engine, trying until the disk allows it.
func (b *Broker) recover() {
	for b.ctx.Err() == nil && b.current().failure() != nil {
		if err := b.restart(nil, nil); err != nil {
			b.cfg.Log.Error("the embedded broker cannot reopen its log; trying again", "error", err)
			b.sleep(time.Second)
		}
	}
}

// awaitRecovery holds a request while a failed engine is replaced, which is
// usually quick, so that only the clients whose writes failed notice.
func (b *Broker) awaitRecovery() {
	if e := b.current(); e.failure() != nil {
		select {
		case <-e.replaced:
		case <-b.ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

func (b *Broker) current() *engine {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.engine
}

// restart stops kfake, lets change work on its files, and starts it again.
// Clients keep their connections, and their requests wait.
func (b *Broker) restart(checked checkedSegments, change func(*engine)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil
	}
	old := b.engine
	err := old.close()
	if err == nil {
		if change != nil {
			change(old)
		}
		var next *engine
		if next, err = b.startEngine(checked); err == nil {
			b.engine = next
			close(old.replaced)
			return nil
		}
	}
	old.fail(err)
	return err
}
