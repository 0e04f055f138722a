package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// compression is the codec that pledger's own producers use.
const compression = "snappy"

// runStreams has the Kafka Streams peer read the events topic from empty state.
func (b *bench) runStreams(ctx context.Context, broker *kafka, topic string, events *stream) (result replay, err error) {
	home, err := b.installPeer(ctx, "streams", "mvn", "-B", "-q", "compiler:compile", "dependency:copy-dependencies")
	if err != nil {
		return result, err
	}
	dir, err := b.folder("streams")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	name := filepath.Base(dir)
	ends, err := broker.admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return result, err
	}
	if _, err := broker.admin.CreateTopics(ctx, int32(len(ends[topic])), 1, nil, name+"-totals", name+"-warm-totals"); err != nil {
		return result, err
	}

	logFile := filepath.Join(dir, "log")
	// The throughput collector, and a heap with room to spare: less would slow
	// the peer down, and more would only add to its memory.
	peer, err := start(exec.Command("java", "-XX:+UseParallelGC", "-Xmx1g",
		"-Djava.io.tmpdir="+dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(home, "target/classes")+":"+filepath.Join(home, "target/dependency/*"),
		"Totals", broker.addr, topic, name, dir, compression), logFile)
	if err != nil {
		return result, err
	}
	defer peer.kill()
	reach := func(stage string) error {
		return peer.await(ctx, stage, 10*time.Millisecond, func() bool {
			text, _ := os.ReadFile(logFile)
			return strings.Contains("\n"+string(text), "\n"+stage+"\n")
		})
	}
	if err := reach("started"); err != nil {
		return result, err
	}
	result, err = timeReplay(broker, events, func() (usage, error) {
		used := meter(peer.pid())
		if err := reach("done"); err != nil {
			return usage{}, err
		}
		return used()
	})
	if err != nil {
		return result, err
	}
	peer.kill()
	text, _ := os.ReadFile(logFile)
	_, paused, _ := strings.Cut(string(text), "\npaused ")
	if _, err := fmt.Sscan(paused, &result.pausedMillis); err != nil {
		return result, peer.explain(err)
	}
	if err := checkStreams(ctx, broker, name+"-totals", events); err != nil {
		return result, err
	}
	// Left in place, the changelogs would be compacted during the next run.
	return result, broker.deleteTopics(ctx, name+"-events-changelog", name+"-warm-events-changelog", name+"-totals", name+"-warm-totals")
}

// checkStreams compares the published totals with the truth. The peer links no
// refund to its gift, so only the sums over all keys can agree.
func checkStreams(ctx context.Context, broker *kafka, topic string, events *stream) error {
	latest, err := broker.latest(ctx, topic)
	if err != nil {
		return err
	}
	type totals struct{ Events, Gross int64 }
	var got totals
	for _, value := range latest {
		var one totals
		if err := json.Unmarshal(value, &one); err != nil {
			return err
		}
		got.Events, got.Gross = got.Events+one.Events, got.Gross+one.Gross
	}
	want := totals{Events: int64(events.events)}
	for _, gift := range events.world.Gifts {
		truth := truthOf(gift)
		if truth.Currency == "ISK" {
			truth.Totals.Gross *= 100 // the peer keeps Stripe's unit, which here is not ISO's
		}
		want.Gross += truth.Totals.Gross
	}
	if got != want {
		return fmt.Errorf("the totals of Kafka Streams are %+v, and the truth is %+v", got, want)
	}
	return nil
}
