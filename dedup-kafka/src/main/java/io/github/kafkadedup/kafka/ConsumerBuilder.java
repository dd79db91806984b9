package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.SimpleWork;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.plain.ConsumerLoop;
import io.github.kafkadedup.kafka.internal.plain.ConsumerSubscription;
import io.github.kafkadedup.kafka.internal.plain.LentConnection;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.source.KafkaScope;
import io.github.kafkadedup.kafka.internal.source.OpenScopes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** Describes a {@link DeduplicatedConsumer}. The options mean what they do in {@link Deduplicated}. */
public final class ConsumerBuilder<K, V> {
    private final Consumer<K, V> consumer;
    private final ClientSettings client;
    private final List<Class<? extends Throwable>> retryOn = new ArrayList<>();
    private @Nullable String scope;
    private @Nullable Effects effects;
    private RecordKeys.Spec keys = new RecordKeys.Spec("", "", List.of(), List.of(), true);
    private boolean groupCommit;
    private int parallelism = 1;
    private DeduplicatedConsumer.@Nullable Reconciler<K, V> reconciler;
    private List<Deserializer<?>> deserializers = List.of();

    ConsumerBuilder(Consumer<K, V> consumer, Map<?, ?> settings) {
        this.consumer = consumer;
        this.client = new ClientSettings(settings);
    }

    /** Names the {@linkplain Deduplicated#scope scope} and declares the handler's effects. Only this is required. */
    public ConsumerBuilder<K, V> scope(String name, Effects effects) {
        this.scope = name;
        this.effects = effects;
        return this;
    }

    /** As {@link Deduplicated#tenant}. */
    public ConsumerBuilder<K, V> tenant(String expression) {
        keys = new RecordKeys.Spec(expression, keys.messageId(), keys.businessKey(), keys.ignore(), keys.ordered());
        return this;
    }

    /** As {@link Deduplicated#messageId}. */
    public ConsumerBuilder<K, V> messageId(String expression) {
        keys = new RecordKeys.Spec(keys.tenant(), expression, keys.businessKey(), keys.ignore(), keys.ordered());
        return this;
    }

    /** As {@link Deduplicated#businessKey}. */
    public ConsumerBuilder<K, V> businessKey(String... expressions) {
        keys = new RecordKeys.Spec(
                keys.tenant(), keys.messageId(), List.of(expressions), keys.ignore(), keys.ordered());
        return this;
    }

    /** As {@link Deduplicated#ignore}. */
    public ConsumerBuilder<K, V> ignore(String... paths) {
        keys = new RecordKeys.Spec(keys.tenant(), keys.messageId(), keys.businessKey(), List.of(paths), keys.ordered());
        return this;
    }

    /** As {@link Deduplicated#ordered}. */
    public ConsumerBuilder<K, V> ordered(boolean ordered) {
        keys = new RecordKeys.Spec(keys.tenant(), keys.messageId(), keys.businessKey(), keys.ignore(), ordered);
        return this;
    }

    /** As {@link Deduplicated#groupCommit}. */
    public ConsumerBuilder<K, V> groupCommit(boolean groupCommit) {
        this.groupCommit = groupCommit;
        return this;
    }

    /** Above 1, the handler runs on the library's threads, and a poll does not wait for its records. */
    public ConsumerBuilder<K, V> parallelism(int parallelism) {
        this.parallelism = parallelism;
        return this;
    }

    /** Adds one exception to {@link Deduplicated#retryOn}. */
    public ConsumerBuilder<K, V> retryOn(Class<? extends Throwable> type) {
        retryOn.add(type);
        return this;
    }

    /** For {@code EXTERNAL}: has this asked about a doubt, on one of the library's threads. */
    public ConsumerBuilder<K, V> reconciler(DeduplicatedConsumer.Reconciler<K, V> reconciler) {
        this.reconciler = reconciler;
        return this;
    }

    /** Gives deserializers of their own to replays, where the consumer's are not named in its settings. */
    public ConsumerBuilder<K, V> deserializers(Deserializer<K> keys, Deserializer<V> values) {
        deserializers = List.of(keys, values);
        return this;
    }

    /** Builds it on the inbox in this database, with default settings and no lock. */
    public DeduplicatedConsumer<K, V> build(DataSource dataSource, DeduplicatedConsumer.Handler<K, V> handler) {
        Deduplicator own = Deduplicator.builder(dataSource).build();
        try {
            return build(own, own, handler);
        } catch (RuntimeException e) {
            own.close();
            throw e;
        }
    }

    /**
     * Builds it on a deduplicator with other settings or a lock. The caller closes that, after the consumer. Several consumers
     * can share a deduplicator, and also a scope if they are described alike and have one {@code group.id}.
     */
    public DeduplicatedConsumer<K, V> build(Deduplicator deduplicator, DeduplicatedConsumer.Handler<K, V> handler) {
        return build(deduplicator, null, handler);
    }

    private DeduplicatedConsumer<K, V> build(
            Deduplicator deduplicator, @Nullable Deduplicator owned, DeduplicatedConsumer.Handler<K, V> handler) {
        Assert.state(scope != null && effects != null, "Call scope(name, effects) first");
        Assert.state(
                !client.commitsByItself(true),
                "Set enable.auto.commit=false: the client would commit offsets of records that have not been handled");
        Assert.state(!groupCommit || effects == Effects.TRANSACTIONAL, "groupCommit is for TRANSACTIONAL effects");
        EngineRegistry engines = EngineRegistry.of(deduplicator);
        int lanes = KafkaScope.parallelism(engines, scope, parallelism);
        Assert.state(
                lanes == 1 || !groupCommit,
                "groupCommit does not go with parallelism, whose records commit one by one. Remove it");
        DeduplicatedConsumer.Reconciler<K, V> asked = reconciler;
        ConsumerSubscription<K, V> subscription = new ConsumerSubscription<>(
                consumer,
                client,
                deserializers.isEmpty()
                        ? List.of(client.deserializer(true), client.deserializer(false))
                        : deserializers,
                record -> new SimpleWork(
                        null,
                        () -> {
                            handler.handle(record, LentConnection.ofTransaction(engines.dataSource()));
                            return null;
                        },
                        asked == null
                                ? null
                                : () -> asked.reconcile(record, LentConnection.ofTransaction(engines.dataSource()))),
                groupCommit);
        Action action = new Action(scope, effects, "a consumer", retryOn, asked != null);
        OpenScopes scopes = OpenScopes.of(engines);
        scopes.join(new OpenScopes.Member(
                subscription,
                new KafkaScope.Definition(action, keys, List.of(subscription.payloadType()), lanes),
                subscription,
                DeduplicatedConsumer.class,
                owned != null));
        return new DeduplicatedConsumer<>(new ConsumerLoop<>(consumer, subscription), () -> {
            scopes.leave(subscription);
            if (owned != null) {
                owned.close();
            }
        });
    }
}
