// Package topics is how pledger's services meet the broker: topic names and
// settings, record formats, clients, appending an event, and the barrier.
package topics

import (
	"context"
	"crypto/tls"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Names are the topics and the processor's consumer group under one prefix.
type Names struct {
	Prefix, Group                         string
	Events, Table, Loop, Control          string
	Subscriptions, Contributions, Notices string
}

// NamesFor returns the names under a prefix. The table's and the loop's are
// the ones that goka derives from the group's.
func NamesFor(prefix string) Names {
	return Names{
		Prefix: prefix, Group: prefix + ".ledger",
		Events: prefix + ".events", Table: prefix + ".ledger-table", Loop: prefix + ".ledger-loop", Control: prefix + ".control",
		Subscriptions: prefix + ".subscriptions", Contributions: prefix + ".contributions", Notices: prefix + ".notices",
	}
}

// DialFunc opens a connection to a broker.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Embedded is the broker that runs inside this process.
type Embedded interface {
	Seeds() []string
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// Config says how to reach the broker: either Embedded or Seeds is set.
type Config struct {
	Embedded Embedded
	Seeds    []string
	TLS      *tls.Config
	SASL     SASL

	Prefix string
	// Partitions is used when the topics are created.
	Partitions int
	// CacheDir holds local stores, all of which can be rebuilt from the topics.
	CacheDir string
	// SessionTimeout is how long a consumer group waits for a silent member.
	SessionTimeout time.Duration
	// Salvage skips creating and checking topics. The cluster is then good only
	// for reading the events topic.
	Salvage bool
	Log     *slog.Logger
}

// Cluster is a checked set of topics on a broker.
type Cluster struct {
	Names
	Config Config
	Log    *slog.Logger
	// Partitions is the count of every topic but Control, which has one.
	Partitions int
	Ledger     Ledger
	Admin      *kadm.Client

	client   *kgo.Client
	appender *kgo.Client
	ids      map[string]kadm.TopicID
	away     atomic.Bool
}

// Connect creates the topics that are missing and checks the others. A
// *Refusal will not go away without an operator; other errors may.
func Connect(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{Names: NamesFor(config.Prefix), Config: config, Log: config.Log}
	var err error
	if c.client, err = c.NewClient(); err != nil {
		return nil, err
	}
	c.Admin = kadm.NewClient(c.client)
	if err = c.prepare(ctx); err == nil {
		c.appender, err = c.newAppender()
	}
	if err != nil {
		c.client.Close()
		return nil, err
	}
	return c, nil
}

// Close releases the cluster's own connections.
func (c *Cluster) Close() {
	c.appender.Close()
	c.client.Close()
}

// Client returns a shared client for requests and for producing to any topic
// but Events, which takes Append.
func (c *Cluster) Client() *kgo.Client { return c.client }

// TopicID returns the broker's ID of a topic, which changes if it is made anew.
func (c *Cluster) TopicID(topic string) kadm.TopicID { return c.ids[topic] }

// Epoch is a short form of the IDs of some topics.
func (c *Cluster) Epoch(topics ...string) (sum uint32) {
	for _, topic := range topics {
		id := c.ids[topic]
		sum = crc32.Update(sum, crc32.IEEETable, id[:])
	}
	return sum
}

// OutputMark names the topics that the processor writes. It goes with each
// offset commit: an offset committed under another mark describes work whose
// results were deleted, and counts as zero.
func (c *Cluster) OutputMark() string {
	return fmt.Sprintf("%s%08x", markPrefix, c.Epoch(c.Table, c.Loop, c.Subscriptions, c.Contributions))
}

const markPrefix = "pledger/1/"

var partitioner = kgo.StickyKeyPartitioner(nil).ForTopic("")

// PartitionOf returns a key's partition: murmur2, as in Java and franz-go.
func (c *Cluster) PartitionOf(key string) int32 {
	return int32(partitioner.Partition(&kgo.Record{Key: []byte(key)}, c.Partitions))
}

// Pause waits for a while, or until ctx ends, and then returns ctx's error.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
