package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/topics"
)

// kafka is one Apache Kafka broker of this run's own, from scripts/kafka.
type kafka struct {
	addr   string
	pid    int
	admin  *kadm.Client
	script func(ctx context.Context, args ...string) (string, error)
}

func (b *bench) startKafka(ctx context.Context) (*kafka, error) {
	// The script uses four more ports above the one that it is given.
	port, dir := strconv.Itoa(freePorts(5)), filepath.Join(b.scratch, "kafka")
	k := &kafka{script: func(ctx context.Context, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(b.root, "scripts", "kafka"), args...)
		cmd.Env = append(os.Environ(), "KAFKA_PORT="+port, "KAFKA_DIR="+dir, "KAFKA_HEAP=1g")
		return run(cmd)
	}}
	if err := k.connect(ctx, filepath.Join(dir, port, "cluster-of-1", "1", "pid")); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kafka) connect(ctx context.Context, pidFile string) (err error) {
	if k.addr, err = k.script(ctx, "start"); err != nil {
		return err
	}
	pid, err := os.ReadFile(pidFile)
	if err != nil {
		return err
	}
	if k.pid, err = strconv.Atoi(strings.TrimSpace(string(pid))); err != nil {
		return err
	}
	k.admin, err = kadm.NewOptClient(kgo.SeedBrokers(k.addr), kgo.MetadataMinAge(50*time.Millisecond))
	return err
}

// settings points pledger at this broker.
func (k *kafka) settings(prefix string) []string {
	return []string{"PLEDGER_BROKERS=" + k.addr, "PLEDGER_TOPIC_PREFIX=" + prefix}
}

func (k *kafka) close() {
	if k.admin != nil {
		k.admin.Close()
	}
	if _, err := k.script(context.Background(), "clean"); err != nil {
		log.Printf("  cannot stop Kafka: %v", err)
	}
}

// freeze stops the broker for a while, with its connections open.
func (k *kafka) freeze(ctx context.Context, d time.Duration) error {
	// The shell's kill, because package syscall lacks these signals on Windows.
	signal := func(name string) error {
		_, err := run(exec.Command("sh", "-c", "kill -"+name+" "+strconv.Itoa(k.pid)))
		return err
	}
	if err := signal("STOP"); err != nil {
		return err
	}
	_ = topics.Pause(ctx, d) // an interrupt only ends the freeze early
	return signal("CONT")
}

func (k *kafka) deleteTopics(ctx context.Context, names ...string) error {
	deleted, err := k.admin.DeleteTopics(ctx, names...)
	if err != nil {
		return err
	}
	return deleted.Error()
}

// latest returns the last value of each key in a topic.
func (k *kafka) latest(ctx context.Context, topic string) (map[string][]byte, error) {
	ends, err := k.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	var unread int64
	ends.Each(func(end kadm.ListedOffset) { unread += end.Offset })
	client, err := kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	values := map[string][]byte{}
	for unread > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		fetches.EachRecord(func(r *kgo.Record) { values[string(r.Key)] = r.Value })
		unread -= int64(fetches.NumRecords())
	}
	return values, nil
}
