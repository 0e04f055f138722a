package processor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"pledger/topics"
)

// lease is the time until which the group cannot have given this member's
// partitions away. Nothing at the broker fences a processor that froze and
// wakes up with a batch in hand (goka's recovery hangs on transaction markers),
// so the lease is checked at the last moment: in each write to a socket.
type lease struct {
	cluster    *topics.Cluster
	member     string
	generation int32
	lose       func(error)
	until      atomic.Pointer[time.Time]
}

var errStalled = errors.New("out of touch with the consumer group for too long; the batch in hand is dropped")

func (l *lease) check() error {
	// The monotonic clock stands still while a machine is suspended.
	if now, until := time.Now(), l.until.Load(); now.After(*until) || now.Round(0).After(until.Round(0)) {
		l.lose(errStalled)
		return errStalled
	}
	return nil
}

// renew sends a heartbeat. The broker counts the session from no earlier than that.
func (l *lease) renew(ctx context.Context) error {
	until := time.Now().Add(l.cluster.Config.SessionTimeout * 4 / 5)
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = l.cluster.Group, l.member, l.generation
	response, err := request.RequestWith(ctx, l.cluster.Client())
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	// During a rebalance the partitions are still ours: the group waits for us.
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("confirming membership of %s: %w", l.cluster.Group, err)
	}
	l.until.Store(&until)
	return nil
}

// keep renews the lease until ctx ends or the lease is lost.
func (l *lease) keep(ctx context.Context) {
	for topics.Pause(ctx, l.cluster.Config.SessionTimeout/8) == nil && l.check() == nil {
		err := l.renew(ctx)
		if ctx.Err() == nil && (errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration)) {
			l.until.Store(new(time.Time))
			l.lose(err)
		}
	}
}

// commit sets a partition's offsets, by topic. The broker refuses it from a
// member of a past generation.
func (l *lease) commit(ctx context.Context, partition int32, offsets map[string]int64) error {
	c := l.cluster
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = c.Group, l.member, l.generation
	for topic, offset := range offsets {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{
			Topic: topic, TopicID: c.TopicID(topic),
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: new(c.OutputMark())}},
		})
	}
	response, err := request.RequestWith(ctx, c.Client())
	if err == nil {
		for _, topic := range response.Topics {
			for _, committed := range topic.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(committed.ErrorCode))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("committing partition %d: %w", partition, err)
	}
	return nil
}

func (l *lease) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := l.cluster.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return leasedConn{conn, l}, nil
}

type leasedConn struct {
	net.Conn
	lease *lease
}

// Write holds a request's last byte back until the lease has been checked once
// more: the rest can take long to send, and a broker ignores half a request.
func (c leasedConn) Write(p []byte) (written int, err error) {
	cut := max(len(p)-1, 0)
	for _, piece := range [][]byte{p[:cut], p[cut:]} {
		if err := c.lease.check(); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
