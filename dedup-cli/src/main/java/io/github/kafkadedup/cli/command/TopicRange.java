package io.github.kafkadedup.cli.command;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.cli.decision.Selection;
import io.github.kafkadedup.cli.view.Terminal;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.CompensationHeaders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Option;

/** A stretch of a compensation topic. Its records only name cases: what runs is always what the table holds. */
final class TopicRange {
    @Option(names = "--bootstrap-server", paramLabel = "HOST:PORT", description = "The broker.")
    private @Nullable String broker;

    @Option(names = "--command-config", paramLabel = "FILE", description = "Kafka client properties, for TLS and SASL.")
    private @Nullable Path properties;

    @Option(names = "--partition", description = "Only this partition.")
    private @Nullable Integer partition;

    @Option(names = "--from-offset", description = "The first offset to read.")
    private @Nullable Long fromOffset;

    @Option(names = "--to-offset", description = "The last offset to read.")
    private @Nullable Long toOffset;

    boolean isUnset() {
        return Stream.of(broker, properties, partition, fromOffset, toOffset).allMatch(Objects::isNull);
    }

    Selection select(Operator operator, ScopeInfo scope, FilterOptions filter, Terminal terminal) throws IOException {
        String topic = scope.compensationTopic();
        Assert.isTrue(topic != null, "The scope " + scope.name() + " has no compensation topic");
        Properties settings = settings();
        return visitor -> {
            // One bit for each case, since the topic may name a case many times.
            Map<Long, BitSet> seen = new HashMap<>();
            AtomicLong read = new AtomicLong();
            read(settings, topic, filter, record -> {
                read.incrementAndGet();
                terminal.progress(() -> read + " records read");
                String position = header(record, CompensationHeaders.POSITION);
                Case parked = header(record, CompensationHeaders.SCOPE).equals(scope.name())
                                && position.matches("[\\w./-]{1,320}")
                        ? operator.at(scope.name(), position)
                                .filter(Case::isOpen)
                                .filter(filter::admits)
                                .orElse(null)
                        : null;
                if (parked != null) {
                    BitSet block = seen.computeIfAbsent(parked.id() >> 16, unused -> new BitSet());
                    if (!block.get((int) parked.id() & 0xFFFF)) {
                        block.set((int) parked.id() & 0xFFFF);
                        visitor.accept(parked);
                    }
                }
            });
            terminal.note("Read " + read + " record(s) of " + topic);
        };
    }

    private Properties settings() throws IOException {
        Assert.isTrue(properties == null || Files.isReadable(properties), "Cannot read " + properties);
        Properties settings = properties == null ? new Properties() : Utils.loadProps(properties.toString());
        if (broker != null) {
            settings.put("bootstrap.servers", broker);
        }
        Assert.isTrue(settings.containsKey("bootstrap.servers"), "--from-topic needs --bootstrap-server");
        settings.remove("group.id");
        settings.putIfAbsent("default.api.timeout.ms", "15000");
        settings.putAll(Map.of(
                "enable.auto.commit", false, "allow.auto.create.topics", false, "auto.offset.reset", "earliest"));
        return settings;
    }

    private void read(
            Properties settings,
            String topic,
            FilterOptions filter,
            java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader) {
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            Map<TopicPartition, Long> ends = seek(consumer, topic, filter.since);
            for (int idle = 0; !ends.isEmpty(); idle++) {
                for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(200))) {
                    idle = 0;
                    boolean inTime = (filter.since == null || record.timestamp() >= filter.since.toEpochMilli())
                            && (filter.until == null || record.timestamp() < filter.until.toEpochMilli());
                    if (inTime
                            && record.offset() < ends.getOrDefault(new TopicPartition(topic, record.partition()), 0L)) {
                        reader.accept(record);
                    }
                }
                ends.entrySet().removeIf(end -> consumer.position(end.getKey()) >= end.getValue());
                if (idle > 150) {
                    throw new KafkaException("The broker has stopped sending");
                }
            }
        } catch (KafkaException e) {
            List<Throwable> causes = Failures.chain(e);
            throw new KafkaException(
                    "Cannot read " + topic + " at " + settings.get("bootstrap.servers") + ": "
                            + causes.get(causes.size() - 1).getMessage(),
                    e);
        }
    }

    /** Returns where to stop. That is fixed now, because a replay that fails is published again. */
    private Map<TopicPartition, Long> seek(Consumer<?, ?> consumer, String topic, @Nullable Instant since) {
        List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                .filter(each -> partition == null || each.partition() == partition)
                .map(each -> new TopicPartition(topic, each.partition()))
                .toList();
        Assert.isTrue(
                !partitions.isEmpty(),
                "The broker has no topic " + topic + (partition == null ? "" : " with a partition " + partition));
        consumer.assign(partitions);
        Map<TopicPartition, Long> ends = new HashMap<>(consumer.endOffsets(partitions));
        ends.replaceAll((each, end) -> toOffset == null || toOffset >= end ? end : toOffset + 1);
        Map<TopicPartition, Long> times = new HashMap<>();
        partitions.forEach(each -> times.put(each, since == null ? 0 : Math.max(0, since.toEpochMilli())));
        consumer.offsetsForTimes(times).forEach((each, first) -> {
            long end = ends.getOrDefault(each, 0L);
            consumer.seek(
                    each,
                    Math.max(
                            0,
                            first == null
                                    ? end
                                    : Math.min(end, Math.max(first.offset(), requireNonNullElse(fromOffset, 0L)))));
        });
        return ends;
    }

    private static String header(ConsumerRecord<?, ?> record, String name) {
        Header header = record.headers().lastHeader(name);
        return header == null || header.value() == null ? "" : new String(header.value(), UTF_8);
    }
}
