package io.github.kafkadedup.test;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Assertions;

/** What tests do to topics and consumer groups, with records as bytes. */
public final class Topics implements AutoCloseable {
    private final Map<String, Object> client;
    private final Admin admin;
    private final Producer<byte[], byte[]> producer;

    /** Connects to a broker. Under {@link RealServers}, use the bean instead. */
    public Topics(String bootstrapServers) {
        client = Map.of("bootstrap.servers", bootstrapServers);
        admin = Admin.create(client);
        Map<String, Object> settings = new HashMap<>(client);
        settings.putAll(Map.of("max.request.size", 16 << 20, "batch.size", 1 << 17, "linger.ms", 2));
        producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** Builds a record from text. Headers are given as name, value, name, value. */
    public static ProducerRecord<byte[], byte[]> record(
            String topic, @Nullable String key, @Nullable String value, String... headers) {
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(
                topic, key == null ? null : key.getBytes(UTF_8), value == null ? null : value.getBytes(UTF_8));
        for (int i = 0; i < headers.length; i += 2) {
            record.headers().add(headers[i], headers[i + 1].getBytes(UTF_8));
        }
        return record;
    }

    /** Returns the broker's address. */
    public String bootstrapServers() {
        return String.valueOf(client.get("bootstrap.servers"));
    }

    /** Returns the client behind these methods, which stays open until {@link #close}. */
    public Admin admin() {
        return admin;
    }

    /** Creates a topic, and returns once it can be used. */
    public void create(String topic, int partitions) {
        create(topic, partitions, Map.of());
    }

    /** As {@link #create(String, int)}, with settings such as {@code cleanup.policy}. */
    public void create(String topic, int partitions, Map<String, String> settings) {
        join(admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1).configs(settings)))
                .all());
        eventually(() -> Assertions.assertDoesNotThrow(() -> endOffsets(topic)));
    }

    public void delete(String topic) {
        join(admin.deleteTopics(List.of(topic)).all());
    }

    public boolean exists(String topic) {
        return join(admin.listTopics().names()).contains(topic);
    }

    /** Returns once the broker has the record. */
    public void send(ProducerRecord<byte[], byte[]> record) {
        send(List.of(record));
    }

    /** Sends without waiting for the broker, for traffic at a steady rate. */
    @SuppressWarnings("FutureReturnValueIgnored")
    public void sendLater(ProducerRecord<byte[], byte[]> record) {
        producer.send(record);
    }

    /** Sends the records in order, and returns when the broker has them all. */
    public void send(List<ProducerRecord<byte[], byte[]>> records) {
        List<Future<RecordMetadata>> sent = records.stream().map(producer::send).toList();
        producer.flush();
        sent.forEach(Topics::join);
    }

    /** Reads the committed records that the topic holds now. A topic that does not exist yet has none. */
    public List<ConsumerRecord<byte[], byte[]>> read(String topic) {
        List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
        read(topic, records::add);
        return records;
    }

    /** As {@link #read(String)}, without keeping the records in memory. */
    public void read(String topic, java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader) {
        if (!exists(topic)) {
            return;
        }
        Map<String, Object> settings = new HashMap<>(client);
        settings.putAll(Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", 10));
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            Set<TopicPartition> partitions = endOffsets(topic).keySet();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.getOrDefault(p, 0L))) {
                consumer.poll(Duration.ofMillis(50)).forEach(reader);
            }
        }
    }

    /** Returns the offset behind each partition's last record. */
    public Map<TopicPartition, Long> endOffsets(String topic) {
        TopicDescription description = requireNonNull(
                join(admin.describeTopics(List.of(topic)).allTopicNames()).get(topic));
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        description
                .partitions()
                .forEach(p -> wanted.put(new TopicPartition(topic, p.partition()), OffsetSpec.latest()));
        Map<TopicPartition, Long> ends = new HashMap<>();
        join(admin.listOffsets(wanted).all()).forEach((partition, end) -> ends.put(partition, end.offset()));
        return ends;
    }

    /** Returns the sum of the group's committed offsets on the topic. */
    public long committed(String group, String topic) {
        return committedOffsets(group).entrySet().stream()
                .filter(entry -> entry.getKey().topic().equals(topic))
                .mapToLong(Map.Entry::getValue)
                .sum();
    }

    /** Returns where the group would go on in each partition. */
    public Map<TopicPartition, Long> committedOffsets(String group) {
        return join(admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata()).entrySet().stream()
                .filter(entry -> entry.getValue() != null)
                .collect(Collectors.toMap(
                        Map.Entry::getKey, entry -> entry.getValue().offset()));
    }

    /** Returns how many of the group's consumers have partitions. */
    public long members(String group) {
        return requireNonNull(
                        join(admin.describeConsumerGroups(List.of(group)).all()).get(group))
                .members()
                .stream()
                .filter(member -> !member.assignment().topicPartitions().isEmpty())
                .count();
    }

    /** Returns how many records of the topic the group has yet to commit. */
    public long lag(String group, String topic) {
        return endOffsets(topic).values().stream().mapToLong(Long::longValue).sum() - committed(group, topic);
    }

    /** Sets the group back to the start of the topic, as soon as its members have left. */
    public void rewind(String group, String topic) {
        Map<TopicPartition, OffsetAndMetadata> start = new HashMap<>();
        endOffsets(topic).keySet().forEach(partition -> start.put(partition, new OffsetAndMetadata(0)));
        eventually(() -> Assertions.assertDoesNotThrow(
                () -> join(admin.alterConsumerGroupOffsets(group, start).all())));
    }

    private static <T> T join(Future<T> future) {
        try {
            return future.get(60, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        } catch (ExecutionException | TimeoutException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        producer.close(Duration.ZERO);
        admin.close(Duration.ZERO);
    }
}
