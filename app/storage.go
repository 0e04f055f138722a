package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"pledger/topics"
	"pledger/topics/backup"
	"pledger/topics/embedded"
)

// open starts the embedded broker, if that is the one, and says how to reach the broker.
func (s *Storage) open(kafkaAddr string, log *slog.Logger) (config topics.Config, closeBroker func() error, err error) {
	config = topics.Config{
		Seeds: s.Brokers, SASL: s.sasl(), Prefix: s.TopicPrefix, Partitions: cmp.Or(s.Partitions, 12),
		CacheDir: s.cacheDir(), SessionTimeout: s.SessionTimeout, Log: log,
	}
	if len(s.Brokers) > 0 {
		config.TLS, err = s.tls()
		return config, func() error { return nil }, err
	}
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return config, nil, badSetting("--data-dir: %v", err)
	}
	broker, err := embedded.Open(embedded.Config{
		Dir: s.brokerDir(), Events: topics.NamesFor(s.TopicPrefix).Events, KafkaAddr: kafkaAddr, CompactBytes: s.CompactBytes, Log: log,
	})
	if err != nil {
		return config, nil, err
	}
	config.Embedded, config.Partitions = broker, cmp.Or(s.Partitions, 1)
	return config, broker.Close, nil
}

func (s *Storage) brokerDir() string { return filepath.Join(s.DataDir, "broker") }

// connect tries until the broker answers, ctx ends, or trying again cannot help.
func connect(ctx context.Context, config topics.Config) (*topics.Cluster, error) {
	var last error
	for {
		attempt, cancel := context.WithTimeout(ctx, 20*time.Second)
		cluster, err := topics.Connect(attempt, config)
		cancel()
		if err == nil || hopeless(err) {
			return cluster, err
		}
		if ctx.Err() == nil || last == nil {
			last = err
			config.Log.Warn("waiting for the broker", "error", err)
		}
		if topics.Pause(ctx, 500*time.Millisecond) != nil {
			return nil, fmt.Errorf("gave up on the broker; check --brokers and the TLS and SASL settings: %w", last)
		}
	}
}

func hopeless(err error) bool {
	_, refused := errors.AsType[*topics.Refusal](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	denial, _ := errors.AsType[*kerr.Error](err)
	return refused || untrusted || slices.Contains([]*kerr.Error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState, kerr.PolicyViolation, kerr.InvalidConfig,
		kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	}, denial)
}

// Salvage exports the events topic with no service running, and without the
// checks that can make `serve` refuse to start.
func (s *Storage) Salvage(ctx context.Context, w io.Writer, progress topics.Progress, log *slog.Logger) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	if _, err := os.Stat(s.brokerDir()); err != nil && len(s.Brokers) == 0 {
		return badSetting("--data-dir holds no ledger: %v", err)
	}
	config, closeBroker, err := s.open("", log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeBroker()) }()
	config.Salvage = true
	cluster, err := topics.Connect(ctx, config)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return backup.Export(ctx, cluster, w, progress)
}
