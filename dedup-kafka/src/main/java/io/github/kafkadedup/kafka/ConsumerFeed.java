package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.LookAhead;
import io.github.kafkadedup.core.Operation;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Replay;
import io.github.kafkadedup.core.ScopeDefinition;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.Work;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.util.Assert;

/** Takes a plain consumer's records, live or replayed, through the engine to its handler. */
final class ConsumerFeed<K, V> extends Feed {
    private final DeduplicatedConsumer.Handler<K, V> handler;
    private final DeduplicatedConsumer.@Nullable Reconciler<K, V> reconciler;
    private final ClientSettings client;
    private final DataSource dataSource;
    private final Deserializer<?> keyDeserializer;
    private final Deserializer<?> valueDeserializer;
    private final KafkaScope scope;
    private volatile Set<String> topics = Set.of();
    private volatile boolean polling;

    ConsumerFeed(ConsumerBuilder<K, V> builder, DeduplicatedConsumer.Handler<K, V> handler, Deduplicator deduplicator) {
        client = builder.client;
        Assert.state(builder.scope != null && builder.effects != null, "Call scope(name, effects) first");
        Assert.state(
                !client().commitsByItself(true),
                "Set enable.auto.commit=false: the client would commit offsets of records that have not been handled");
        Assert.state(
                !builder.groupCommit || builder.effects == Effects.TRANSACTIONAL,
                "groupCommit is for TRANSACTIONAL effects");
        this.handler = handler;
        this.reconciler = builder.reconciler;
        this.dataSource = deduplicator.dataSource();
        keyDeserializer = Objects.requireNonNullElseGet(builder.keyDeserializer, () -> client().deserializer(true));
        valueDeserializer =
                Objects.requireNonNullElseGet(builder.valueDeserializer, () -> client().deserializer(false));
        topics = Set.copyOf(builder.consumer.subscription());
        ScopeDefinition definition =
                deduplicator.scope(builder.scope, builder.effects).owner("a consumer", reconciler != null);
        builder.retryOn.forEach(definition::retryOn);
        DedupSettings.PerScope settings = deduplicator.settings().scope(builder.scope);
        // The deserializer stands for the payload's type: with another, fingerprints are made in another way.
        RecordKeys keys =
                new RecordKeys(builder.scope, builder.keys, List.of(payloadType(valueDeserializer)), settings);
        scope = new KafkaScope(definition, keys, settings, this);
    }

    private static Class<?> payloadType(Deserializer<?> deserializer) {
        return ResolvableType.forInstance(deserializer)
                .as(Deserializer.class)
                .getGeneric(0)
                .toClass();
    }

    KafkaScope scope() {
        return scope;
    }

    void noteTopics(Consumer<K, V> consumer) {
        Set<String> known = new HashSet<>(consumer.subscription());
        consumer.assignment().forEach(partition -> known.add(partition.topic()));
        topics = known;
        polling = true;
    }

    /** Delivers records one by one, up to and including the first that is not settled. */
    List<Outcome<Object>> deliverEach(List<ConsumerRecord<K, V>> records) {
        List<Operation> operations = new ArrayList<>();
        List<Outcome<Object>> outcomes = new ArrayList<>();
        RuntimeException underivable = derive(records, operations);
        try (LookAhead ahead = scope.engine().lookAhead(operations)) {
            for (int i = 0; i < operations.size(); i++) {
                Outcome<Object> outcome = scope.engine()
                        .deliver(
                                operations.get(i),
                                new Calls(records.subList(i, i + 1), operations.subList(i, i + 1)),
                                ahead);
                outcomes.add(outcome);
                if (!outcome.isSettled() || ahead.isStale()) {
                    return outcomes;
                }
            }
        }
        return withFailure(outcomes, underivable);
    }

    List<Outcome<Object>> deliverTogether(List<ConsumerRecord<K, V>> records) {
        List<Operation> operations = new ArrayList<>();
        RuntimeException underivable = derive(records, operations);
        return withFailure(scope.engine().deliver(operations, new Calls(records, operations)), underivable);
    }

    /** Adds the records' operations, up to one whose derivation fails, and returns that failure. */
    private @Nullable RuntimeException derive(List<ConsumerRecord<K, V>> records, List<Operation> operations) {
        try {
            records.forEach(record -> operations.add(operation(record)));
            return null;
        } catch (RuntimeException e) {
            return e;
        }
    }

    private static List<Outcome<Object>> withFailure(
            List<Outcome<Object>> outcomes, @Nullable RuntimeException failure) {
        if (failure != null) {
            outcomes.add(new Outcome.Failed<>(failure));
        }
        return outcomes;
    }

    private Operation operation(ConsumerRecord<?, ?> record) {
        DeserializationException unread = Unreadable.inHeaders(record);
        if (unread != null) {
            throw unread;
        }
        return scope.operation(record, Positions.of(record), record.value(), () -> original(record));
    }

    Operation operationOrUnreadable(ConsumerRecord<K, V> record) {
        try {
            return operation(record);
        } catch (RuntimeException e) {
            return scope.unreadable(record, Positions.of(record), () -> original(record));
        }
    }

    @Override
    ClientSettings client() {
        return client;
    }

    @Override
    Collection<String> topics() {
        return topics;
    }

    @Override
    boolean isReady() {
        return polling;
    }

    @Override
    Deserializer<?> deserializer(boolean forKeys) {
        return forKeys ? keyDeserializer : valueDeserializer;
    }

    @Override
    @SuppressWarnings("unchecked")
    void replay(Replay replay, ConsumerRecord<Object, Object> record) {
        Operation operation = operation(record);
        replay.run(operation, new Calls(List.of((ConsumerRecord<K, V>) record), List.of(operation)));
    }

    @Override
    public void close() {
        polling = false;
        super.close();
    }

    private final class Calls implements Work {
        private final List<ConsumerRecord<K, V>> records;

        private final List<Operation> operations;

        Calls(List<ConsumerRecord<K, V>> records, List<Operation> operations) {
            this.records = records;
            this.operations = operations;
        }

        @Override
        public boolean canRunAgain(int index) {
            return scope.keys()
                    .isUnchanged(
                            operations.get(index), records.get(index).value(), () -> operation(records.get(index)));
        }

        @Override
        public @Nullable Object run(List<Integer> indexes) throws Exception {
            handler.handle(records.get(indexes.get(0)), LentConnection.ofTransaction(dataSource));
            return null;
        }

        @Override
        public Verdict reconcile(int index) throws Exception {
            return requireNonNull(reconciler).reconcile(records.get(index), LentConnection.ofTransaction(dataSource));
        }
    }
}
