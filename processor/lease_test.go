package processor

import (
	"errors"
	"net"
	"testing"
	"time"
)

// freezing is a connection whose first write outlasts the lease.
type freezing struct {
	net.Conn
	lease *lease
	sent  []byte
}

func (c *freezing) Write(p []byte) (int, error) {
	c.sent = append(c.sent, p...)
	c.lease.until.Store(new(time.Now().Add(-time.Second)))
	return len(p), nil
}

func TestARequestIsNotFinishedAfterTheLeaseRanOut(t *testing.T) {
	var lost error
	l := &lease{lose: func(err error) { lost = err }}
	l.until.Store(new(time.Now().Add(time.Hour)))
	conn := &freezing{lease: l}
	if _, err := (leasedConn{conn, l}).Write([]byte("batch")); !errors.Is(err, errStalled) || !errors.Is(lost, errStalled) || string(conn.sent) != "batc" {
		t.Fatalf("sent %q, error %v, lost %v", conn.sent, err, lost)
	}
}
