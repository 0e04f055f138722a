package topics

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxRecordBytes is the limit set on topics and clients. It is far above the
// largest row, document or body, because one refused write stops a partition.
const MaxRecordBytes = 16 << 20

// Seeds returns the addresses to start from.
func (c *Cluster) Seeds() []string {
	if c.Config.Embedded != nil {
		return c.Config.Embedded.Seeds()
	}
	return c.Config.Seeds
}

// Dial connects to a broker, with TLS if that is configured.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	switch {
	case c.Config.Embedded != nil:
		return c.Config.Embedded.Dial(ctx, network, address)
	case c.Config.TLS != nil:
		return (&tls.Dialer{NetDialer: dialer, Config: c.Config.TLS}).DialContext(ctx, network, address)
	}
	return dialer.DialContext(ctx, network, address)
}

// NewClient returns a franz-go client that waits for all in-sync replicas.
// The options override pledger's.
func (c *Cluster) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	base := []kgo.Opt{
		kgo.SeedBrokers(c.Seeds()...), kgo.Dialer(c.Dial), kgo.ClientID("pledger"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		kgo.ProducerBatchMaxBytes(MaxRecordBytes / 2),
		// These limits count compressed bytes, and bodies shrink tenfold.
		kgo.FetchMaxBytes(2 << 20), kgo.FetchMaxPartitionBytes(fetchBytes), kgo.FetchMaxWait(fetchWait),
	}
	if c.Config.Embedded != nil {
		// On a full disk, kfake can acknowledge an idempotent retry and not store it.
		base = append(base, kgo.DisableIdempotentWrite())
	}
	if mechanism := c.Config.SASL.franz(); mechanism != nil {
		base = append(base, kgo.SASL(mechanism))
	}
	return kgo.NewClient(append(base, options...)...)
}

const (
	fetchBytes = 256 << 10
	fetchWait  = 500 * time.Millisecond
)

// Sarama returns the settings for goka's consumers, in place of its defaults:
// those start at the newest offset, and speak a protocol that Kafka 4 refuses.
func (c *Cluster) Sarama(clientID string) *sarama.Config {
	s := goka.DefaultConfig()
	s.ClientID, s.Version = clientID, sarama.V2_8_0_0
	s.Net.Proxy.Enable, s.Net.Proxy.Dialer = true, saramaDialer(c.Dial)
	s.Metadata.AllowAutoTopicCreation, s.Metadata.Full = false, false
	s.Consumer.Offsets.Initial = sarama.OffsetOldest
	s.Consumer.Offsets.AutoCommit.Enable = false
	s.Consumer.Fetch.Default, s.Consumer.MaxWaitTime = fetchBytes, fetchWait
	s.Consumer.Retry.Backoff = 250 * time.Millisecond
	s.Consumer.Group.Session.Timeout = c.Config.SessionTimeout
	s.Consumer.Group.Heartbeat.Interval = c.Config.SessionTimeout / 10
	s.Consumer.Group.Rebalance.Retry.Backoff = 250 * time.Millisecond
	c.Config.SASL.configure(s)
	return s
}

type saramaDialer DialFunc

func (d saramaDialer) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}
