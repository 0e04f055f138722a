package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// never is 285 years in milliseconds, about the most that a time.Duration holds.
const never = "9000000000000"

// An engine is one run of kfake, with the files that make its writes durable.
//
// kfake's own SyncWrites is off: it syncs twice a batch, on the loop that serves
// every client, and ignores the result.
type engine struct {
	cfg      Config
	cluster  *kfake.Cluster
	listener *pipeListener
	broken   chan<- struct{}

	// These change only under the Broker's write lock.
	byName map[string]*topic
	byID   map[[16]byte]*topic
	closed bool

	writes      pendingWrites
	lostCommits atomic.Int64           // offset commits that kfake could not write
	lostTopics  atomic.Pointer[string] // why kfake could not write its list of topics
	replaced    chan struct{}          // closed once the next engine runs
	failed      atomic.Pointer[error]
	lastWarning atomic.Int64
}

func (b *Broker) startEngine(checked checkedSegments) (*engine, error) {
	e := &engine{cfg: b.cfg, broken: b.broken, listener: newPipeListener(b.addr), replaced: make(chan struct{})}
	err := e.start(checked)
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func (e *engine) start(checked checkedSegments) (err error) {
	if err := e.checkLog(checked); err != nil {
		return err
	}
	e.cluster, err = kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ClusterID("pledger-embedded"),
		kfake.DataDir(logDir(e.cfg.Dir)),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return e.listener, nil }),
		kfake.WithLogger(e),
		kfake.BrokerConfigs(map[string]string{
			"log.retention.ms":       "-1",
			"log.cleaner.backoff.ms": never, // its cleaner deletes before it rewrites
			"offset.retention.ms":    never,
			"log.segment.bytes":      strconv.FormatInt(e.cfg.segmentBytes, 10),
			"message.max.bytes":      strconv.Itoa(MaxMessageBytes + 64<<10),
			// Rewriting the offsets' log blocks every client for as long as it takes to parse.
			"state.log.compact.bytes": strconv.Itoa(1 << 20),
		}),
	)
	if err != nil {
		return fmt.Errorf("cannot open the embedded broker's log in %s: %w", e.cfg.Dir, err)
	}
	e.refuseHarmfulRequests()
	return syncPaths(logDir(e.cfg.Dir), e.cfg.Dir, filepath.Dir(e.cfg.Dir))
}

// close stops kfake and, after a failure, cuts off whatever was not synced:
// the kernel may still show such bytes although the disk will never hold them.
func (e *engine) close() error {
	if !e.closed && e.cluster != nil {
		e.cluster.Close()
		if err := e.syncOffsets(); err != nil {
			e.cfg.Log.Warn("cannot sync consumer offsets", "error", err)
		}
	}
	e.closed = true
	var errs []error
	for _, t := range e.byName {
		for _, p := range t.partitions {
			errs = append(errs, p.close())
		}
	}
	return errors.Join(errs...)
}

// fail takes the engine out of service until the Broker has replaced it.
func (e *engine) fail(err error) {
	if e.failed.CompareAndSwap(nil, &err) {
		e.cfg.Log.Error("the embedded broker's disk failed; unconfirmed writes are dropped and the log is reopened", "error", err)
	}
	select {
	case e.broken <- struct{}{}:
	default:
	}
}

func (e *engine) failure() error {
	if err := e.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (e *engine) syncOffsets() error {
	err := syncPaths(offsetsPath(e.cfg.Dir), logDir(e.cfg.Dir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// Logf is kfake's logger, and the only place where kfake admits that it could
// not save its state. It runs on kfake's request loop.
func (e *engine) Logf(level kfake.LogLevel, format string, args ...any) {
	if level > kfake.LogLevelWarn {
		return
	}
	message := fmt.Sprintf(format, args...)
	switch {
	case strings.HasPrefix(message, "persist topics"):
		e.lostTopics.Store(&message)
	case strings.HasPrefix(message, "persist group entry"):
		e.lostCommits.Add(1)
		if err := trimOffsetsLog(e.cfg.Dir); err != nil {
			e.fail(err)
		}
	}
	e.warn("the embedded broker reports a problem", slog.String("problem", message))
}

// warn logs at most once a second, since a full disk fails every request.
func (e *engine) warn(message string, attrs ...any) {
	if now := time.Now().Unix(); e.lastWarning.Swap(now) != now {
		e.cfg.Log.Warn(message, attrs...)
	}
}

// pipeListener gives kfake in-memory connections, and the address to advertise.
type pipeListener struct {
	addr   advertised
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }

func newPipeListener(addr string) *pipeListener {
	return &pipeListener{addr: advertised(addr), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return l.addr }
