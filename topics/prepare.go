package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
)

// Ledger is what the control topic remembers about the ledger itself.
type Ledger struct {
	// ID is the broker's ID of the events topic.
	ID         string      `json:"id"`
	CreatedAt  ledger.Time `json:"created_at"`
	Partitions int         `json:"partitions"`
}

const ledgerKey = "ledger"

// Refusal is a state of the topics in which pledger could lose or misplace
// events. It names the cause and the fix.
type Refusal struct{ reason string }

func (r *Refusal) Error() string { return r.reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// required returns the settings that each topic must have.
func (c *Cluster) required() map[string]map[string]string {
	kept := map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
	compacted := map[string]string{"cleanup.policy": "compact"}
	return map[string]map[string]string{
		c.Events: kept, c.Loop: kept,
		c.Table: compacted, c.Control: compacted, c.Subscriptions: compacted, c.Contributions: compacted, c.Notices: compacted,
	}
}

func (c *Cluster) prepare(ctx context.Context) error {
	found, brokers, err := c.survey(ctx)
	if err != nil {
		return err
	}
	events, exists := found[c.Events]
	if c.Partitions = c.Config.Partitions; exists {
		c.Partitions = events.partitions
	}
	if c.Config.Salvage {
		if !exists {
			return refuse("there is no topic %s; check --topic-prefix, and --brokers or --data-dir", c.Events)
		}
		return nil
	}
	if _, ok := found[c.Control]; ok {
		if err := c.checkLedger(ctx, events); err != nil {
			return err
		}
	}
	if found, err = c.create(ctx, found, brokers); err != nil {
		return err
	}
	c.ids = map[string]kadm.TopicID{}
	for name, topic := range found {
		if want := c.partitionsOf(name); topic.partitions != want {
			return refuse("topic %s has %d partitions and must have %d, to match %s; if it can be rebuilt, delete it and pledger will make it again",
				name, topic.partitions, want, c.Events)
		}
		c.ids[name] = topic.id
	}
	if err := c.checkSettings(ctx); err != nil || c.Ledger.ID != "" {
		return err
	}
	c.Ledger = Ledger{ID: c.ids[c.Events].String(), CreatedAt: ledger.TimeOf(time.Now()), Partitions: c.Partitions}
	return c.PutControl(ctx, ledgerKey, c.Ledger)
}

func (c *Cluster) partitionsOf(topic string) int {
	if topic == c.Control {
		return 1
	}
	return c.Partitions
}

// checkLedger compares the events topic with what was recorded about it.
func (c *Cluster) checkLedger(ctx context.Context, events topicFacts) error {
	err := c.Scan(ctx, c.Control, func(r *kgo.Record) error {
		if string(r.Key) != ledgerKey {
			return nil
		}
		if err := DecodeControl(r, &c.Ledger); err != nil {
			return refuse("%v", err)
		}
		return errFound
	})
	switch {
	case !errors.Is(err, errFound):
		return err
	case events.id.String() != c.Ledger.ID:
		return refuse("topic %s was deleted or replaced, and the other topics describe the old one; start with a new --topic-prefix or --data-dir, and import the latest backup", c.Events)
	case events.partitions != c.Ledger.Partitions:
		return refuse("the partitions of %s have changed from %d to %d, which separates a gift from its earlier events; start with a new --topic-prefix and import a backup (`pledger export events --offline` makes one with no service running)",
			c.Events, c.Ledger.Partitions, events.partitions)
	}
	return nil
}

var errFound = errors.New("found")

// create makes the missing topics and waits until they all have leaders.
func (c *Cluster) create(ctx context.Context, found map[string]topicFacts, brokers int) (map[string]topicFacts, error) {
	replicas := min(brokers, 3)
	for _, name := range slices.Sorted(maps.Keys(c.required())) {
		if _, ok := found[name]; ok {
			continue
		}
		settings := map[string]*string{
			"max.message.bytes":              new(strconv.Itoa(MaxRecordBytes)),
			"min.insync.replicas":            new(strconv.Itoa(max(replicas-1, 1))),
			"unclean.leader.election.enable": new("false"),
			"retention.ms":                   new("-1"),
			// A consumer that was away for any time must still learn of a deletion.
			"delete.retention.ms": new(strconv.FormatInt(century.Milliseconds(), 10)),
		}
		for setting, value := range c.required()[name] {
			settings[setting] = &value
		}
		_, err := c.Admin.CreateTopic(ctx, int32(c.partitionsOf(name)), int16(replicas), settings, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return nil, fmt.Errorf("creating topic %s: %w", name, err)
		}
		c.Log.Debug("created a topic", "topic", name, "replicas", replicas)
	}
	for len(found) < len(c.required()) {
		var err error
		if found, _, err = c.survey(ctx); err == nil && len(found) < len(c.required()) {
			err = Pause(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// century stands for never: Kafka adds this setting to the time, so the
// largest value would overflow into the past.
const century = 100 * 365 * 24 * time.Hour

func (c *Cluster) checkSettings(ctx context.Context) error {
	required := c.required()
	described, err := c.Admin.DescribeTopicConfigs(ctx, slices.Sorted(maps.Keys(required))...)
	if err != nil {
		return fmt.Errorf("reading the topics' settings: %w", err)
	}
	for _, topic := range described {
		if topic.Err != nil {
			return fmt.Errorf("reading the settings of %s: %w", topic.Name, topic.Err)
		}
		for _, setting := range topic.Configs {
			value := setting.MaybeValue()
			want, matters := required[topic.Name][setting.Key]
			if limit, _ := strconv.Atoi(value); setting.Key == "max.message.bytes" && limit < MaxRecordBytes/2 {
				want, matters = strconv.Itoa(MaxRecordBytes), true
			}
			if matters && value != want {
				return refuse("topic %[1]s has %[2]s=%[3]s, which would lose records; fix it with: kafka-configs --alter --entity-type topics --entity-name %[1]s --add-config %[2]s=%[4]s",
					topic.Name, setting.Key, value, want)
			}
		}
	}
	return nil
}
