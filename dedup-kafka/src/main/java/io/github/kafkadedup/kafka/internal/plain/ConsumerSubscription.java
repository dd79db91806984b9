package io.github.kafkadedup.kafka.internal.plain;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.source.Received;
import io.github.kafkadedup.kafka.internal.source.Subscription;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntFunction;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;

/** A plain consumer as a scope's subscription. Its records, live or replayed, go to one handler. */
public final class ConsumerSubscription<K, V> extends Subscription {
    private final Consumer<K, V> consumer;
    private final ClientSettings client;
    private final List<Deserializer<?>> deserializers;
    private final Function<ConsumerRecord<K, V>, Work> work;
    private final boolean groupCommit;
    private volatile Set<String> topics;
    private volatile boolean polling;
    private final Set<TopicPartition> pausedByApplication = new HashSet<>();
    private volatile Set<TopicPartition> assignment = Set.of();
    private volatile boolean subscribes;

    /** Takes the deserializers of keys and of values, in that order. */
    public ConsumerSubscription(
            Consumer<K, V> consumer,
            ClientSettings client,
            List<Deserializer<?>> deserializers,
            Function<ConsumerRecord<K, V>, Work> work,
            boolean groupCommit) {
        this.groupCommit = groupCommit;
        this.consumer = consumer;
        this.client = client;
        this.deserializers = deserializers;
        this.work = work;
        topics = Set.copyOf(consumer.subscription());
    }

    /** The deserializer stands for the payload's type: with another, fingerprints are made in another way. */
    public Class<?> payloadType() {
        return ResolvableType.forInstance(deserializer(false))
                .as(Deserializer.class)
                .getGeneric(0)
                .toClass();
    }

    void noteTopics() {
        Set<String> known = new HashSet<>(consumer.subscription());
        subscribes = !known.isEmpty();
        Set<TopicPartition> now = consumer.assignment();
        now.forEach(partition -> known.add(partition.topic()));
        if (!now.equals(assignment)) {
            assigned(now);
            assignment = Set.copyOf(now);
            pausedByApplication.retainAll(now);
        }
        topics = known;
        polling = true;
    }

    Set<TopicPartition> pausedByApplication() {
        return pausedByApplication;
    }

    Received call(ConsumerRecord<K, V> record) {
        return new Received(firstScope(), record, record.value(), work.apply(record), 0);
    }

    @Override
    @SuppressWarnings("unchecked")
    public @Nullable Throwable runDetached(
            ConsumerRecord<Object, Object> record,
            int tryNumber,
            boolean isReplay,
            Function<Received, Outcome<Object>> engine) {
        return engine.apply(call((ConsumerRecord<K, V>) record)) instanceof Outcome.Failed<Object> failed
                ? failed.cause()
                : null;
    }

    @Override
    public boolean sharesTransactions() {
        return groupCommit;
    }

    @Override
    @SuppressWarnings("unchecked")
    public void receiveDetached(
            List<ConsumerRecord<Object, Object>> records,
            java.util.function.Consumer<IntFunction<@Nullable Received>> engine) {
        engine.accept(index -> call((ConsumerRecord<K, V>) records.get(index)));
    }

    @Override
    public ClientSettings client() {
        return client;
    }

    @Override
    public Collection<String> topics() {
        return topics;
    }

    @Override
    public boolean mayRead(String topic) {
        return topics.isEmpty() || reads(topic);
    }

    @Override
    public boolean mayGet(TopicPartition partition) {
        return subscribes ? reads(partition.topic()) : assignment.contains(partition);
    }

    @Override
    public @Nullable String group() {
        return client.group();
    }

    @Override
    public boolean isReady() {
        return polling;
    }

    @Override
    public Deserializer<?> deserializer(boolean forKeys) {
        return deserializers.get(forKeys ? 0 : 1);
    }

    @Override
    public boolean isPaused(TopicPartition partition) {
        return consumer.paused().contains(partition);
    }

    @Override
    public void pause(TopicPartition partition, Duration time) {
        consumer.pause(List.of(partition));
    }

    @Override
    public void resume(TopicPartition partition) {
        if (consumer.assignment().contains(partition) && !pausedByApplication.contains(partition)) {
            consumer.resume(List.of(partition));
        }
    }

    @Override
    public void close() {
        polling = false;

        super.close();
    }
}
