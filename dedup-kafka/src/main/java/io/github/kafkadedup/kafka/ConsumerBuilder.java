package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Effects;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;

/** Describes a {@link DeduplicatedConsumer}. The options mean what they do in {@link Deduplicated}. */
public final class ConsumerBuilder<K, V> {
    final Consumer<K, V> consumer;
    final ClientSettings client;
    final List<Class<? extends Throwable>> retryOn = new ArrayList<>();

    @Nullable
    String scope;

    @Nullable
    Effects effects;

    RecordKeys.Spec keys = new RecordKeys.Spec("", List.of(), List.of(), true);
    boolean groupCommit;
    DeduplicatedConsumer.@Nullable Reconciler<K, V> reconciler;

    @Nullable
    Deserializer<K> keyDeserializer;

    @Nullable
    Deserializer<V> valueDeserializer;

    ConsumerBuilder(Consumer<K, V> consumer, Map<?, ?> settings) {
        this.consumer = consumer;
        this.client = new ClientSettings(settings);
    }

    /** Required. */
    public ConsumerBuilder<K, V> scope(String name, Effects effects) {
        this.scope = name;
        this.effects = effects;
        return this;
    }

    public ConsumerBuilder<K, V> messageId(String expression) {
        keys = new RecordKeys.Spec(expression, keys.businessKey(), keys.ignore(), keys.ordered());
        return this;
    }

    public ConsumerBuilder<K, V> businessKey(String... expressions) {
        keys = new RecordKeys.Spec(keys.messageId(), List.of(expressions), keys.ignore(), keys.ordered());
        return this;
    }

    public ConsumerBuilder<K, V> ignore(String... paths) {
        keys = new RecordKeys.Spec(keys.messageId(), keys.businessKey(), List.of(paths), keys.ordered());
        return this;
    }

    public ConsumerBuilder<K, V> ordered(boolean ordered) {
        keys = new RecordKeys.Spec(keys.messageId(), keys.businessKey(), keys.ignore(), ordered);
        return this;
    }

    public ConsumerBuilder<K, V> groupCommit(boolean groupCommit) {
        this.groupCommit = groupCommit;
        return this;
    }

    public ConsumerBuilder<K, V> retryOn(Class<? extends Throwable> type) {
        retryOn.add(type);
        return this;
    }

    public ConsumerBuilder<K, V> reconciler(DeduplicatedConsumer.Reconciler<K, V> reconciler) {
        this.reconciler = reconciler;
        return this;
    }

    /** Gives deserializers of their own to replays, where the consumer's are not named in its settings. */
    public ConsumerBuilder<K, V> deserializers(Deserializer<K> keys, Deserializer<V> values) {
        keyDeserializer = keys;
        valueDeserializer = values;
        return this;
    }

    /** Builds it on the inbox in this database, with default settings and no lock. */
    public DeduplicatedConsumer<K, V> build(DataSource dataSource, DeduplicatedConsumer.Handler<K, V> handler) {
        Deduplicator own = Deduplicator.builder(dataSource).build();
        try {
            return new DeduplicatedConsumer<>(this, own, true, handler);
        } catch (RuntimeException e) {
            own.close();
            throw e;
        }
    }

    /** Builds it on a deduplicator with other settings or a lock. The caller closes that, after the consumer. */
    public DeduplicatedConsumer<K, V> build(Deduplicator deduplicator, DeduplicatedConsumer.Handler<K, V> handler) {
        return new DeduplicatedConsumer<>(this, deduplicator, false, handler);
    }
}
