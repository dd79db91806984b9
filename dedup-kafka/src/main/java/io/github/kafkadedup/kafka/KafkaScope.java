package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Engine;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Replay;
import io.github.kafkadedup.core.ScopeDefinition;
import io.github.kafkadedup.core.Source;
import io.github.kafkadedup.core.key.Content;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** One scope's engine together with its Kafka side: keys, feeds, retention and the compensation topic. */
final class KafkaScope implements Source, AutoCloseable {
    private static final long ASK_AGAIN = Duration.ofMinutes(1).toNanos();

    private final RecordKeys keys;
    private final Map<String, Long> topicsNotedAt = new ConcurrentHashMap<>();
    private final TopicIds topicIds;

    private final List<Feed> feeds = new CopyOnWriteArrayList<>();
    private final Cluster cluster;
    private final CompensationPublisher publisher;
    private final String compensationTopic;
    private final Engine engine;

    KafkaScope(ScopeDefinition definition, RecordKeys keys, DedupSettings.PerScope settings, Feed first) {
        this.keys = keys;
        compensationTopic = requireNonNullElse(settings.getCompensationTopic(), definition.name() + ".compensation");
        Assert.isTrue(
                compensationTopic.matches("[A-Za-z0-9._-]{1,249}"),
                "'" + compensationTopic + "' in dedup.scopes." + definition.name()
                        + ".compensation-topic is no topic name");
        add(first);
        cluster = new Cluster(first::client);
        topicIds = new TopicIds(cluster);
        publisher = new CompensationPublisher(cluster, first::client, compensationTopic, settings.isPublishPayload());
        try {
            engine = definition
                    .keys(
                            keys.hasBusinessKey() ? KeySource.BUSINESS_KEY : KeySource.MESSAGE_ID,
                            keys.definition(),
                            keys.businessKeyParts())
                    .source(this)
                    .repeatWindow(() -> keys.hasBusinessKey() ? Optional.empty() : cluster.repeatWindow(feeds))
                    .attach();
        } catch (RuntimeException e) {
            cluster.close();
            throw e;
        }
        try {
            cluster.startCreating(compensationTopic);
        } catch (KafkaException notConnectedYet) {
            // The settings may be completed before the listener starts, and the first case asks for the topic again.
        }
    }

    void add(Feed feed) {
        Assert.isTrue(
                !feed.reads(compensationTopic),
                "it would read its own compensation topic, " + compensationTopic
                        + ". Narrow its topics, or set the scope's compensation-topic to another");
        feeds.add(feed);
    }

    Engine engine() {
        return engine;
    }

    RecordKeys keys() {
        return keys;
    }

    Operation operation(
            ConsumerRecord<?, ?> record, Position first, @Nullable Object payload, Supplier<Original> original) {
        noteTopic(first);
        return keys.operation(record, first, payload, original);
    }

    Operation unreadable(ConsumerRecord<?, ?> record, Position first, Supplier<Original> original) {
        noteTopic(first);
        return keys.unreadable(record, first, original);
    }

    /** A topic's id must be stored before its first row, or nobody could tell later that it was made anew. */
    private void noteTopic(Position position) {
        Long noted = topicsNotedAt.get(position.topic());
        // Offset 0 is where a topic begins that was made anew under a running consumer.
        if (noted == null || position.offset() == 0 || System.nanoTime() - noted > ASK_AGAIN) {
            topicsNotedAt.put(position.topic(), System.nanoTime());
            engine.noteTopic(position);
        }
    }

    /** Parks the record that a consumer's poll could not deserialise. */
    Outcome<Object> park(Feed feed, RecordDeserializationException failure) {
        TopicPartition partition = failure.topicPartition();
        Position position =
                new Position(partition.topic(), partition.partition(), failure.offset(), failure.timestamp());
        Original original = new Original(
                Original.Kept.ORIGINAL,
                new Content(failure.keyBuffer()).bytes(),
                new Content(failure.valueBuffer()).bytes(),
                Arrays.stream(failure.headers().toArray())
                        .map(h -> new Original.Header(h.key(), h.value()))
                        .toList());
        // The deserializer may have removed headers before it failed, so the topic is asked first.
        Supplier<Original> bytes = () -> Optional.of(feed.original(position))
                .filter(o -> o.kept().hasBytes())
                .orElse(original);
        return engine.park(unreadable(feed.decodeEnvelope(position, original), position, bytes), failure);
    }

    @Override
    public String compensationTopic() {
        return compensationTopic;
    }

    @Override
    public boolean isReady() {
        return feeds.stream().anyMatch(Feed::isReady);
    }

    @Override
    public @Nullable String topicId(Position position) {
        return topicIds.of(position, feedOf(position).reader()::forget);
    }

    @Override
    public long firstOffset(Position position) {
        return cluster.firstOffset(Positions.partitionOf(position));
    }

    @Override
    public Original read(Position position) {
        return feedOf(position).original(position);
    }

    @Override
    public boolean haveSameContent(Sent first, Sent second, KeySource source, boolean everyHeader) {
        return keys.haveSameContent(first, second, source, everyHeader);
    }

    @Override
    public Fetched fetch(String text) {
        Position position = Position.parse(text);
        Feed feed = feedOf(position);
        Original original = Feed.asOriginal(feed.reader().read(position));
        Operation envelope = keys.unreadable(feed.decodeEnvelope(position, original), position, () -> original);
        return new Fetched(original, envelope.order(), envelope.messageId());
    }

    @Override
    public void replay(Replay replay) {
        Position position = Position.parse(replay.parked().position());
        Feed feed = feedOf(position);
        feed.replay(replay, feed.receive(position, replay.original()));
    }

    /** The first feed is the main one. It also stands in for a topic that the listener no longer reads. */
    private Feed feedOf(Position position) {
        return feeds.stream()
                .filter(feed -> feed.reads(position.topic()))
                .findFirst()
                .orElse(feeds.get(0));
    }

    @Override
    public Future<?> publish(Case published, Original original) {
        return publisher.publish(published, original);
    }

    @Override
    public void close() {
        publisher.close();
        cluster.close();
    }
}
