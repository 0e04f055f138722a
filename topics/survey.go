package topics

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicFacts struct {
	id         kadm.TopicID
	partitions int
}

// survey asks the broker, past any cache, which of the topics exist and how
// many brokers there are.
func (c *Cluster) survey(ctx context.Context) (map[string]topicFacts, int, error) {
	request := kmsg.NewPtrMetadataRequest()
	for name := range c.required() {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, 0, fmt.Errorf("reaching the brokers at %v: %w", c.Seeds(), err)
	}
	found := map[string]topicFacts{}
	for _, topic := range response.Topics {
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case err == nil:
			found[*topic.Topic] = topicFacts{topic.TopicID, len(topic.Partitions)}
		case !errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil, 0, fmt.Errorf("looking up topic %s: %w", *topic.Topic, err)
		}
	}
	return found, len(response.Brokers), nil
}

// ErrChanged means that a topic was deleted, made anew or given partitions, so
// that whatever was built on this Cluster must start again on a new one.
var ErrChanged = errors.New("a topic was deleted or changed")

// Unchanged returns ErrChanged if the topics are not those that Connect found.
func (c *Cluster) Unchanged(ctx context.Context) error {
	found, _, err := c.survey(ctx)
	if err != nil {
		return err
	}
	for name, id := range c.ids {
		if found[name] != (topicFacts{id, c.partitionsOf(name)}) {
			return fmt.Errorf("%w: %s", ErrChanged, name)
		}
	}
	return nil
}

// Watch keeps Reachable up to date, and returns when the topics change or ctx ends.
func (c *Cluster) Watch(ctx context.Context) error {
	for Pause(ctx, time.Second) == nil {
		ask, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := c.Unchanged(ask)
		cancel()
		if errors.Is(err, ErrChanged) {
			return err
		}
		if was := c.away.Swap(err != nil); was != (err != nil) && ctx.Err() == nil {
			c.Log.Warn("the broker's state changed", "reachable", err == nil, "error", err)
		}
	}
	return nil
}

// Reachable reports whether the broker answered Watch's last question.
func (c *Cluster) Reachable() bool { return !c.away.Load() }
