import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/**
 * A Kafka Streams topology over pledger's events topic: it drops duplicates, keeps each key's
 * event list in RocksDB and publishes totals to the topic NAME-totals.
 *
 * <p>Usage: Totals BROKERS EVENTS_TOPIC NAME STATE_DIR COMPRESSION. It reads the start of the
 * topic under another name to warm the JVM up. Then it prints "started" once it has joined its
 * group with empty state, and once the whole topic is committed, "paused" with the milliseconds
 * spent collecting garbage, and "done". It then waits to be stopped.
 */
public final class Totals {
  private static final long WARM_UP_RECORDS = 200_000;

  private Totals() {}

  public static void main(String[] args) throws Exception {
    String topic = args[1];
    String name = args[2];
    Properties settings = settings(args[0], args[3], args[4]);
    try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
      Map<Integer, Long> ends = endOffsets(admin, topic);
      Map<Integer, Long> warmUpEnds = new HashMap<>(ends);
      warmUpEnds.replaceAll((partition, end) -> Math.min(end, WARM_UP_RECORDS / ends.size()));
      run(admin, settings, name + "-warm", topic, warmUpEnds, () -> {}).close();
      long pausedBefore = pausedMillis();
      run(admin, settings, name, topic, ends, () -> System.out.println("started"));
      System.out.println("paused " + (pausedMillis() - pausedBefore));
      System.out.println("done");
    }
  }

  private static long pausedMillis() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionTime).sum();
  }

  private static Properties settings(String brokers, String stateDir, String compression) {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", brokers);
    settings.put("state.dir", stateDir);
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("processing.guarantee", "at_least_once");
    settings.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    settings.put("statestore.cache.max.bytes", 96L << 20);
    settings.put("producer.acks", "all");
    settings.put("producer.compression.type", compression);
    settings.put("producer.batch.size", 256 << 10);
    settings.put("consumer.receive.buffer.bytes", -1);
    return settings;
  }

  /** Starts the topology and returns it once it has committed the given offsets. */
  private static KafkaStreams run(
      Admin admin, Properties settings, String name, String topic, Map<Integer, Long> ends, Runnable started)
      throws Exception {
    CountDownLatch unread = new CountDownLatch(ends.size());
    settings.put("application.id", name);
    KafkaStreams streams = new KafkaStreams(topology(topic, name + "-totals", ends, unread), settings);
    CountDownLatch joined = new CountDownLatch(1);
    streams.setStateListener((state, before) -> {
      if (state == KafkaStreams.State.RUNNING) {
        joined.countDown();
      } else if (state == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    streams.start();
    joined.await();
    started.run();
    unread.await();
    while (!committed(admin, name, topic, ends)) {
      Thread.sleep(10);
    }
    return streams;
  }

  private static Topology topology(String topic, String output, Map<Integer, Long> ends, CountDownLatch unread) {
    StreamsBuilder builder = new StreamsBuilder();
    builder.<String, byte[]>stream(topic)
        .processValues(() -> new CommitAtEnd(ends, unread))
        .groupByKey()
        .aggregate(() -> new byte[0], (key, body, list) -> History.add(list, body), Materialized.as("events"))
        .toStream()
        .mapValues(History::totals)
        .to(output);
    return builder.build();
  }

  /** Commits at a partition's end, so that the time does not include waiting out the commit interval. */
  private static final class CommitAtEnd extends ContextualFixedKeyProcessor<String, byte[], byte[]> {
    private final Map<Integer, Long> ends;
    private final CountDownLatch unread;

    CommitAtEnd(Map<Integer, Long> ends, CountDownLatch unread) {
      this.ends = ends;
      this.unread = unread;
    }

    @Override
    public void process(FixedKeyRecord<String, byte[]> record) {
      RecordMetadata place = context().recordMetadata().orElseThrow();
      // pledger's headers would only fill the record cache and the output.
      context().forward(record.withHeaders(new RecordHeaders()));
      if (place.offset() + 1 == ends.get(place.partition())) {
        context().commit();
        unread.countDown();
      }
    }
  }

  /** Returns the end offset of each partition that has records. */
  private static Map<Integer, Long> endOffsets(Admin admin, String topic) throws Exception {
    Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
    for (TopicPartitionInfo info :
        admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()) {
      wanted.put(new TopicPartition(topic, info.partition()), OffsetSpec.latest());
    }
    Map<Integer, Long> ends = new HashMap<>();
    admin.listOffsets(wanted).all().get().forEach((partition, end) -> ends.put(partition.partition(), end.offset()));
    ends.values().removeIf(end -> end == 0);
    return ends;
  }

  private static boolean committed(Admin admin, String group, String topic, Map<Integer, Long> ends) throws Exception {
    Map<TopicPartition, OffsetAndMetadata> offsets =
        admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    return ends.entrySet().stream().allMatch(end -> {
      OffsetAndMetadata offset = offsets.get(new TopicPartition(topic, end.getKey()));
      return offset != null && offset.offset() >= end.getValue();
    });
  }
}
