package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.kafka.internal.lanes.Lanes;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** One scope's engine together with its Kafka side: keys, subscriptions, retention and the compensation topic. */
public final class KafkaScope implements RecordSource {
    private static final long ASK_AGAIN = Duration.ofMinutes(1).toNanos();
    private static final int MOST_LANES = 10_000;
    private static final Duration WAIT_FOR_LANE = Duration.ofSeconds(2);

    private final RecordKeys keys;
    private final Map<String, Long> topicsNotedAt = new ConcurrentHashMap<>();
    private final TopicIds topicIds;

    private final List<Subscription> subscriptions = new CopyOnWriteArrayList<>();
    private final ClusterAdmin cluster;
    private final CompensationPublisher publisher;
    private final String compensationTopic;
    private final int parallelism;
    private final Engine engine;
    private final @Nullable Lanes lanes;

    public KafkaScope(
            EngineRegistry engines,
            KafkaClients clients,
            Action action,
            RecordKeys.Spec spec,
            List<Class<?>> payloadTypes,
            int parallelism,
            Subscription first) {
        this.parallelism = parallelism;
        DedupSettings.PerScope settings = engines.settings().scope(action.name());
        keys = new RecordKeys(action.name(), spec, payloadTypes, settings);
        compensationTopic = requireNonNullElse(settings.getCompensationTopic(), action.name() + ".compensation");
        Assert.isTrue(
                compensationTopic.matches("[A-Za-z0-9._-]{1,249}"),
                "'" + compensationTopic + "' in dedup.scopes." + action.name()
                        + ".compensation-topic is no topic name");
        add(first);
        cluster = new ClusterAdmin(clients.admins, first::client);
        topicIds = new TopicIds(cluster);
        publisher = new CompensationPublisher(
                cluster, clients.producers, first::client, compensationTopic, settings.isPublishPayload());
        engine = engines.attach(new ScopeSpec(
                action,
                keys.hasBusinessKey() ? KeySource.BUSINESS_KEY : KeySource.MESSAGE_ID,
                keys.definition(),
                keys.businessKeyParts(),
                () -> keys.hasBusinessKey() ? Optional.empty() : cluster.repeatWindow(this::topics),
                this));
        lanes = parallelism > 1 ? new Lanes(engine) : null;
        try {
            cluster.startCreating(compensationTopic);
        } catch (KafkaException notConnectedYet) {
            // The settings may be completed before the listener starts, and the first case asks for the topic again.
        }
    }

    /** Returns the scope's setting, or else what its code has declared. */
    public static int parallelism(EngineRegistry engines, String scope, int declared) {
        int parallelism = requireNonNullElse(engines.settings().scope(scope).getParallelism(), declared);
        Assert.isTrue(
                parallelism >= 1 && parallelism <= MOST_LANES,
                "parallelism is " + parallelism + ", and must be from 1 to " + MOST_LANES);
        return parallelism;
    }

    public void add(Subscription subscription) {
        Assert.isTrue(
                !subscription.reads(compensationTopic),
                "it would read its own compensation topic, " + compensationTopic
                        + ". Narrow its topics, or set the scope's compensation-topic to another");
        subscriptions.add(subscription);
        subscription.serve(this);
    }

    private Set<String> topics(Supplier<Set<String>> allOfTheCluster) {
        return subscriptions.stream()
                .flatMap(subscription -> (subscription.topics().isEmpty()
                                ? allOfTheCluster.get()
                                : subscription.topics())
                        .stream().filter(subscription::reads))
                .collect(Collectors.toSet());
    }

    public Engine engine() {
        return engine;
    }

    /** For a scope with a parallelism above 1. */
    Lanes lanes() {
        return requireNonNull(lanes);
    }

    /** Ends the threads of its lanes. */
    public void close() {
        if (lanes != null) {
            lanes.close();
        }
    }

    RecordKeys keys() {
        return keys;
    }

    Operation operation(Subscription subscription, ConsumerRecord<?, ?> record, @Nullable Object payload) {
        Position first = subscription.firstPosition(record);
        noteTopic(first);
        return keys.operation(record, first, payload, () -> subscription.original(record));
    }

    /** Describes a record that has failed before the engine got it. */
    RecordTries.Failed failedOnItsWay(Subscription subscription, ConsumerRecord<?, ?> record) {
        Supplier<Operation> operation =
                () -> unreadable(record, subscription.firstPosition(record), () -> subscription.original(record));
        return new RecordTries.Failed(Positions.of(record), engine, operation, false);
    }

    private Operation unreadable(ConsumerRecord<?, ?> record, Position first, Supplier<Original> original) {
        Unreadable.throwIfKeyMayBeReadLater(record);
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

    /** Describes the record that a consumer's poll could not deserialise. */
    RecordTries.Failed failedInPoll(Subscription subscription, RecordDeserializationException failure) {
        Position position = Positions.of(failure);
        Original original = Subscription.asOriginal(failure);
        // The deserializer may have removed headers before it failed, so the topic is asked first.
        Supplier<Original> bytes = () -> Optional.of(subscription.original(position))
                .filter(o -> o.kept().hasBytes())
                .orElse(original);
        return new RecordTries.Failed(
                position,
                engine,
                () -> unreadable(subscription.decodeEnvelope(position, original), position, bytes),
                false);
    }

    @Override
    public String compensationTopic() {
        return compensationTopic;
    }

    @Override
    public boolean isReady() {
        return subscriptions.stream().anyMatch(Subscription::isReady);
    }

    @Override
    public int concurrency() {
        return lanes != null
                ? engine.parallelism()
                : subscriptions.stream()
                        .filter(Subscription::isReady)
                        .mapToInt(Subscription::concurrency)
                        .sum();
    }

    @Override
    public int parallelism() {
        return parallelism;
    }

    @Override
    public boolean hasOwnErrorHandling() {
        return subscriptions.get(0).hasOwnErrorHandling();
    }

    @Override
    public Duration longestOwnRetry() {
        return subscriptions.stream()
                .map(each -> each.ownRetries().longest())
                .max(Duration::compareTo)
                .orElseThrow();
    }

    @Override
    public boolean isUnreadable(Throwable failure) {
        return Unreadable.forGood(failure);
    }

    @Override
    public @Nullable String topicId(Position position) {
        return topicIds.of(position, subscriptionOf(position).reader()::forget);
    }

    @Override
    public long firstOffset(Position position) {
        return cluster.firstOffset(Positions.partitionOf(position));
    }

    @Override
    public Original read(Position position) {
        return subscriptionOf(position).original(position);
    }

    @Override
    public boolean haveSameContent(Sent first, Sent second, KeySource source, boolean everyHeader) {
        return keys.haveSameContent(first, second, source, everyHeader);
    }

    @Override
    public List<Difference> differences(Sent first, Sent second, KeySource source) {
        return keys.differences(first, second, source);
    }

    @Override
    public int comparison() {
        return keys.comparison();
    }

    @Override
    public Fetched fetch(String text) {
        Position position = Position.parse(text);
        Subscription subscription = subscriptionOf(position);
        Original original = Subscription.asOriginal(subscription.reader().read(position));
        ConsumerRecord<?, ?> record = subscription.decodeEnvelope(position, original);
        Unreadable.throwIfKeyMayBeReadLater(record);
        Operation envelope = keys.unreadable(record, position, () -> original);
        return new Fetched(original, envelope.order(), envelope.messageId());
    }

    @Override
    public Outcome<Object> replay(Replay replay) {
        Position position = Position.parse(replay.parked().position());
        return new RecordReplay(subscriptionOf(position), replay).run(position);
    }

    /** The first subscription is the main one. It also stands in for a topic that the listener no longer reads. */
    private Subscription subscriptionOf(Position position) {
        return subscriptions.stream()
                .filter(subscription -> subscription.reads(position.topic()))
                .findFirst()
                .orElse(subscriptions.get(0));
    }

    @Override
    public @Nullable Runnable takePlaceForRun() {
        return lanes == null ? () -> {} : lanes.lend(WAIT_FOR_LANE);
    }

    @Override
    public Future<?> publish(Case published, Original original) {
        return publisher.publish(published, original);
    }
}
