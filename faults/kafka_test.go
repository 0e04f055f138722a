package faults

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// kafka is a cluster run by scripts/kafka. Tests share one, under their own prefixes.
type kafka struct {
	t   testing.TB
	env map[string]string
}

var kafkaPort, kafkaSize int

func kafkaScript(args ...string) ([]byte, error) {
	if kafkaPort == 0 {
		kafkaPort = reservePorts(30)
	}
	cmd := exec.Command("../scripts/kafka", args...)
	cmd.Env = append(os.Environ(), fmt.Sprint("KAFKA_PORT=", kafkaPort), "KAFKA_DIR="+filepath.Join(scratch, "kafka"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("scripts/kafka %s: %w\n%s", args, err, out)
	}
	return out, err
}

func cleanKafka() {
	if kafkaSize > 0 {
		if _, err := kafkaScript("clean"); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

func needKafka(t testing.TB) {
	if setting(t, "KAFKA", 0) == 0 {
		t.Skip("set PLEDGER_TEST_KAFKA=1 to run this; it needs Java and Maven")
	}
}

func startKafka(t testing.TB, brokers int) *kafka {
	needKafka(t)
	if kafkaSize != brokers {
		cleanKafka()
	}
	kafkaSize = brokers
	k := &kafka{t: t, env: map[string]string{}}
	k.do("start", strconv.Itoa(brokers))
	for _, line := range strings.Fields(k.do("env")) {
		name, value, _ := strings.Cut(line, "=")
		k.env[name] = value
	}
	return k
}

func (k *kafka) do(args ...string) string {
	k.t.Helper()
	out, err := kafkaScript(args...)
	check(k.t, err)
	return string(out)
}

func (k *kafka) addresses(listener string) []string { return strings.Split(k.env[listener], ",") }

func commas(list []string) string { return strings.Join(list, ",") }

func TestKafkaStoppedAndStarted(t *testing.T) {
	k := startKafka(t, 1)
	r := newRig(t, k.addresses("PLAINTEXT"), 100)
	pledger := r.serve(allRoles)
	for _, how := range []string{"stop-broker", "kill-broker"} {
		r.during(3, 30*time.Millisecond, func() {
			r.afterAcks(4 * burst)
			k.do(how, "1")
			r.wantRefusal(pledger, r.all[0])
			r.wantRefusal(pledger, r.all[1])
			k.do("start-broker", "1")
		})
		pledger.awaitReady()
	}
	r.judge(pledger)
}

func TestOffsetResetWithKafkasOwnTool(t *testing.T) {
	needKafka(t)
	onBothBrokers(t, func(t *testing.T, brokers []string) {
		r := newRig(t, brokers, 60)
		pledger := r.serve(allRoles)
		r.sendRest()
		pledger.settle()
		pledger.stop()
		pledger.start("ROLES=ingest,views") // the tool wants the group empty
		r.spoilDocuments()
		tool := func(args ...string) string {
			out, err := kafkaScript(append([]string{"tool", "consumer-groups", "--bootstrap-server", commas(r.brokers)}, args...)...)
			check(t, err)
			return string(out)
		}
		if groups := tool("--list"); !strings.Contains(groups, r.names.Group) {
			t.Errorf("the group is not listed:\n%s", groups)
		}
		out := tool("--group", r.names.Group, "--topic", r.names.Events, "--reset-offsets", "--to-earliest", "--execute")
		if r.backlog(r.admin()) < int64(len(r.all)) {
			t.Fatalf("the offsets were not reset:\n%s", out)
		}
		pledger.stop()
		r.judge(pledger.start())
	})
}

func TestTLSAndSASL(t *testing.T) {
	k := startKafka(t, 1)
	tls := []string{"KAFKA_TLS=true", "KAFKA_CA_FILE=" + k.env["CA_FILE"]}
	for _, c := range []struct{ listener, mechanism string }{
		{"TLS", ""}, {"MUTUAL_TLS", ""}, {"SASL", "PLAIN"}, {"SASL_TLS", "PLAIN"}, {"SASL_TLS", "SCRAM-SHA-256"}, {"SASL_TLS", "SCRAM-SHA-512"},
	} {
		t.Run(c.listener+" "+c.mechanism, func(t *testing.T) {
			r := newRig(t, k.addresses("PLAINTEXT"), 10) // the judge reads there
			r.settings = append(r.settings, "BROKERS="+k.env[c.listener])
			if c.listener != "SASL" {
				r.settings = append(r.settings, tls...)
			}
			if c.listener == "MUTUAL_TLS" {
				r.settings = append(r.settings, "KAFKA_CERT_FILE="+k.env["CA_FILE"], "KAFKA_KEY_FILE="+k.env["KEY_FILE"])
			}
			if c.mechanism != "" {
				r.settings = append(r.settings, "KAFKA_SASL_MECHANISM="+c.mechanism, "KAFKA_SASL_USER="+k.env["SASL_USER"], "KAFKA_SASL_PASSWORD="+k.env["SASL_PASSWORD"])
				r.node(allRoles).refuses("SASL", "KAFKA_SASL_PASSWORD=wrong")
			} else {
				r.node(allRoles).refuses("certificate", "KAFKA_CA_FILE=")
			}
			r.judge(r.serve(allRoles))
		})
	}
}

func TestMoveFromTheEmbeddedBrokerToKafka(t *testing.T) {
	brokers := startKafka(t, 1).addresses("PLAINTEXT")
	old := newRig(t, nil, 60)
	source := old.serve(allRoles)
	old.sendRest()
	backup := filepath.Join(t.TempDir(), "ledger.jsonl")
	check(t, os.WriteFile(backup, source.run("export", "events"), 0o600))

	r := newRig(t, brokers, 60) // the same seed, so the same world
	r.acked, r.sent = old.acked, old.sent
	r.acks.Store(old.acks.Load())
	target := r.serve(allRoles)
	target.run("import", backup)
	source.settle()
	target.settle()
	for _, gift := range r.world.Gifts {
		path := "/v1/subscriptions/" + string(gift.Provider) + "/" + gift.ID + "/events"
		before, _ := source.api().Get(t.Context(), path) // the judge reports a gift that is missing
		if after, _ := target.api().Get(t.Context(), path); !bytes.Equal(before, after) {
			t.Fatalf("%s was\n%s\nand is\n%s", path, before, after)
		}
	}
	r.judge(target)
}
