package io.github.kafkadedup.kafka.internal.source;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.cluster.ClusterAdmin;
import io.github.kafkadedup.kafka.internal.cluster.GroupOffsets;
import io.github.kafkadedup.kafka.internal.cluster.SharedClients;
import io.github.kafkadedup.kafka.internal.cluster.TopicFacts;
import io.github.kafkadedup.kafka.internal.lanes.LaneMemory;
import io.github.kafkadedup.kafka.internal.lanes.RecordFeed;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import io.github.kafkadedup.kafka.internal.sending.CompensationPublisher;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;

/** One scope's engine together with its Kafka side: keys, subscriptions, retention and the compensation topic. */
public final class KafkaScope implements RecordSource {
    private static final Logger LOG = LoggerFactory.getLogger(KafkaScope.class);
    private static final int MOST_LANES = 10_000;

    private final RecordKeys keys;
    private final RecordOperations operations;
    private final TopicFacts topics;
    private final Subscriptions subscriptions = new Subscriptions();
    private final ClusterAdmin cluster;
    private final CompensationPublisher publisher;
    private final String compensationTopic;
    private final int parallelism;
    private final EngineRegistry engines;
    private final Runnable releaseClients;
    private final Engine engine;
    private final @Nullable RecordFeed lanes;
    private final LaneMemory memory;
    private final Set<String> topicsWithoutListener = ConcurrentHashMap.newKeySet();
    private volatile boolean keepsCasesToTheirTopics;

    /** All that its subscriptions must agree on. */
    public record Definition(Action action, RecordKeys.Spec keys, List<Class<?>> payloadTypes, int parallelism) {
        List<String> differencesTo(Definition other) {
            Map<String, Function<Definition, Object>> parts = new LinkedHashMap<>();
            parts.put("effects", each -> each.action.effects());
            parts.put("retryOn", each -> Set.copyOf(each.action.retryOn()));
            parts.put("reconciler", each -> each.action.hasReconciler());
            parts.put("@Transactional", each -> each.action.transaction());
            parts.put("tenant", each -> each.keys.tenant());
            parts.put("messageId", each -> each.keys.messageId());
            parts.put("businessKey", each -> each.keys.businessKey());
            parts.put("ignore", each -> Set.copyOf(each.keys.ignore()));
            parts.put("ordered", each -> each.keys.ordered());
            parts.put("the payload's type", each -> Set.copyOf(each.payloadTypes));
            parts.put("parallelism", each -> each.parallelism);
            parts.values().removeIf(part -> part.apply(this).equals(part.apply(other)));
            return List.copyOf(parts.keySet());
        }
    }

    KafkaScope(
            EngineRegistry engines,
            SharedClients<Admin>.Share admin,
            SharedClients<Publisher>.Share producer,
            LaneMemory memory,
            Definition definition,
            Subscription first) {
        this.engines = engines;
        this.memory = memory;
        this.parallelism = definition.parallelism();
        Action action = definition.action();
        DedupSettings.PerScope settings = engines.settings().scope(action.name());
        Supplier<ClientSettings> client = () -> subscriptions.main().client();
        cluster = new ClusterAdmin(admin, client);
        topics = new TopicFacts(cluster);
        keys = new RecordKeys(
                action.name(),
                definition.keys(),
                definition.payloadTypes(),
                settings,
                parallelism > 1 ? position -> false : topics::hasOnePartition);
        compensationTopic = requireNonNullElse(settings.getCompensationTopic(), action.name() + ".compensation");
        Assert.isTrue(
                compensationTopic.matches("[A-Za-z0-9._-]{1,249}"),
                "'" + compensationTopic + "' in dedup.scopes." + action.name()
                        + ".compensation-topic is no topic name");
        add(first);

        publisher = new CompensationPublisher(cluster, producer, client, compensationTopic, settings);
        releaseClients = () -> {
            producer.close();
            admin.close();
        };
        try {
            engine = engines.attach(new ScopeSpec(
                    action,
                    keys.hasBusinessKey() ? KeySource.BUSINESS_KEY : KeySource.MESSAGE_ID,
                    keys.definition(),
                    keys.businessKeyParts(),
                    keys.hasTenants(),
                    () -> keys.hasBusinessKey() ? Optional.empty() : cluster.repeatWindow(subscriptions::topics),
                    this));
        } catch (RuntimeException refused) {
            releaseClients.run();
            throw refused;
        }
        operations = new RecordOperations(engine, keys);
        lanes = parallelism > 1 ? new RecordFeed(engine, engines.scheduler()) : null;
        if (lanes != null) {
            engine.lanes().add(lanes);
            memory.join(this);
        }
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

    void add(Subscription subscription) {
        Assert.isTrue(
                !subscription.reads(compensationTopic),
                "it would read its own compensation topic, " + compensationTopic
                        + ". Narrow its topics, or set the scope's compensation-topic to another");
        subscriptions.add(subscription);
        subscription.serve(this);
    }

    /** Takes any but the last. */
    void remove(Subscription subscription) {
        subscriptions.remove(subscription);
    }

    /** Where each topic has a listener of its own, as each tenant may, none stands in for another. */
    void keepCasesToTheirTopics() {
        keepsCasesToTheirTopics = true;
    }

    public Engine engine() {
        return engine;
    }

    /** For a scope with a parallelism above 1. */
    RecordFeed lanes() {
        return requireNonNull(lanes);
    }

    /** Returns how many bytes its waiting records may take. */
    long memoryOfLanes() {
        return memory.share();
    }

    void close() {
        memory.leave(this);
        engines.detach(engine);
        releaseClients.run();
    }

    public Scheduler scheduler() {
        return engines.scheduler();
    }

    RecordKeys keys() {
        return keys;
    }

    RecordOperations operations() {
        return operations;
    }

    @Override
    public String compensationTopic() {
        return compensationTopic;
    }

    @Override
    public boolean isReady() {
        return subscriptions.anyIsReady();
    }

    @Override
    public int concurrency() {
        return lanes != null ? engine.parallelism() : subscriptions.readyThreads();
    }

    @Override
    public int parallelism() {
        return parallelism;
    }

    @Override
    public Duration patience() {
        return subscriptions.main().client().maxPollInterval();
    }

    @Override
    public boolean hasOwnErrorHandling() {
        return subscriptions.main().hasOwnErrorHandling();
    }

    @Override
    public Duration longestOwnRetry() {
        return subscriptions.longestOwnRetry();
    }

    @Override
    public boolean isUnreadable(Throwable failure) {
        return Unreadable.forGood(failure);
    }

    @Override
    public boolean asksToWait(Throwable failure) {
        return failure instanceof Nacked;
    }

    @Override
    public @Nullable String topicId(Position position) {
        return topics.id(position, subscriptions.of(position).reader()::forget);
    }

    @Override
    public long firstOffset(Position position) {
        return cluster.firstOffset(Positions.partitionOf(position));
    }

    @Override
    public Original read(Position position) {
        return subscriptions.of(position).original(position.inTopic());
    }

    @Override
    public Offsets offsets() {
        return new GroupOffsets(subscriptions, cluster);
    }

    @Override
    public Comparer comparer() {
        return keys;
    }

    @Override
    public Fetched fetch(Position stored, @Nullable String tenant) {
        Position position = stored.inTopic();
        Subscription subscription = subscriptions.of(position);
        Original original = Subscription.asOriginal(subscription.reader().read(position));
        Operation envelope = unreadable(position, original, tenant);
        return new Fetched(original, envelope.order(), envelope.messageId());
    }

    @Override
    public Operation unreadable(Position stored, Original original, @Nullable String tenant) {
        Position position = stored.inTopic();
        ConsumerRecord<?, ?> record = subscriptions.of(position).decodeEnvelope(position, original);
        Unreadable.throwIfKeyMayBeReadLater(record);
        return keys.unreadable(record, stored, tenant, () -> original);
    }

    @Override
    public int mostTogether(Position position) {
        Subscription subscription = subscriptions.of(position.inTopic());
        return subscription.reads(position.topic()) && subscription.isReady() && subscription.sharesTransactions()
                ? subscription.client().maxPollRecords()
                : 1;
    }

    @Override
    public void replayTogether(
            List<Position> positions, List<Original> originals, BiConsumer<List<Operation>, Work> run) {
        RecordReplay.together(subscriptions.of(positions.get(0).inTopic()), positions, originals, run);
    }

    @Override
    public Outcome<Object> replay(Replay replay) {
        Position position = replay.position().inTopic();
        Subscription subscription = subscriptions.of(position);
        if (keepsCasesToTheirTopics && !(subscription.reads(position.topic()) && subscription.isReady())) {
            if (topicsWithoutListener.add(position.topic())) {
                LOG.warn(
                        "Scope {}: the cases of {} wait until a listener of that topic is running",
                        engine.action().name(),
                        position.topic());
            }
            return new Outcome.Deferred<>(Outcome.Obstacle.STOPPING);
        }
        return new RecordReplay(subscription, replay).run(position);
    }

    @Override
    public List<@Nullable Throwable> publish(List<Notice> cases) {
        return publisher.publish(cases);
    }
}
