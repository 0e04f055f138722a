package embedded

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkaAddrMustBeLoopback(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "9092"} {
		_, err := Open(Config{Dir: t.TempDir(), KafkaAddr: addr})
		wantError(t, err, "--kafka-addr", "127.0.0.1")
	}
}

func TestKafkaAddrDropsStrangersAndServesClients(t *testing.T) {
	r := start(t, Config{KafkaAddr: "127.0.0.1:0"})
	for name, request := range map[string]string{
		"HTTP":           "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"unknown key":    "\x00\x00\x00\x0a\x7f\x00\x00\x00\x00\x00\x00\x01\xff\xff",
		"negative key":   "\x00\x00\x00\x0a\xff\xff\x00\x00\x00\x00\x00\x01\xff\xff",
		"no length":      "\x00\x00\x00\x00\x00\x03\x00\x00",
		"huge produce":   "\x10\x00\x00\x00\x00\x00\x00\x07",
		"cut-off fields": "\x00\x00\x00\x0a\x00\x00\x00\x07\x00\x00\x00\x01\xff\xff",
	} {
		conn := must(net.Dial("tcp", r.Seeds()[0]))
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		must(io.WriteString(conn, request))
		if answer, err := io.ReadAll(conn); len(answer) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %q, %v; want the connection closed", name, answer, err)
		}
		conn.Close()
	}

	outside := must(kgo.NewClient(kgo.SeedBrokers(r.Seeds()...)))
	defer outside.Close()
	check(t, outside.ProduceSync(limit(t), &kgo.Record{Topic: table, Value: []byte("over TCP")}).FirstErr())
	if _, err := exec.LookPath("kcat"); err == nil {
		out, err := exec.CommandContext(limit(t), "kcat", "-b", r.Seeds()[0], "-C", "-t", table, "-e", "-q").CombinedOutput()
		if strings.TrimSpace(string(out)) != "over TCP" {
			t.Errorf("kcat printed %q, %v", out, err)
		}
	}
}

func TestEventsCannotBeDestroyed(t *testing.T) {
	r := start(t, Config{})
	r.fill(events, 3)
	if _, err := r.admin.DeleteTopic(limit(t), events); !errors.Is(err, kerr.TopicDeletionDisabled) {
		t.Errorf("deleting the topic: %v", err)
	}
	var offsets kadm.Offsets
	offsets.AddOffset(events, 0, 2, -1)
	if err := must(r.admin.DeleteRecords(limit(t), offsets)).Error(); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("deleting records: %v", err)
	}
	cleaner := []kadm.AlterConfig{{Name: "log.cleaner.backoff.ms", Value: kadm.StringPtr("1")}}
	if _, err := kadm.NewClient(r.newClient(kgo.RequestRetries(0))).AlterBrokerConfigs(limit(t), cleaner); err == nil {
		t.Error("the cleaner was switched on")
	}
	if got := len(r.read(events)); got != 3 {
		t.Errorf("%d events remain", got)
	}
}

func TestWriteWithoutAcksIsSynced(t *testing.T) {
	r := start(t, Config{})
	silent := r.newClient(kgo.RequiredAcks(kgo.NoAck()))
	for range 2 {
		check(t, silent.ProduceSync(limit(t), &kgo.Record{Topic: events}).FirstErr())
	}
	eventually(t, "both are synced", func() bool { return r.current().byName[events].partitions[0].end.Load() == 2 })
}

func TestLongPollWakesOnAWrite(t *testing.T) {
	r := start(t, Config{})
	reader := must(must(sarama.NewConsumerFromClient(r.saramaClient(4*time.Minute))).ConsumePartition(events, 0, sarama.OffsetOldest))
	defer reader.AsyncClose()
	for i := 1; i <= 3; i++ {
		r.fill(events, 1)
		eventually(t, "the poll wakes", func() bool { return len(reader.Messages()) == i })
	}
}
