package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import io.github.kafkadedup.kafka.internal.sending.RecordWriter;
import io.github.kafkadedup.kafka.internal.sending.RelayProducer;
import io.github.kafkadedup.kafka.internal.sending.SendCatcher;
import java.util.Map;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.serialization.Serializer;
import org.springframework.util.Assert;

/**
 * Gives a plain {@link Producer} what a {@code KafkaTemplate} gets by itself. What deduplicated work sends through it is
 * stored in the work's transaction, and delivered once that has committed. Other sends go out as before.
 *
 * <pre>{@code
 * Producer<String, String> events = OutboxProducer.around(new KafkaProducer<>(settings), settings, "events", deduplicator);
 * }</pre>
 *
 * <p>Wrap the producer at start-up: from then on this instance also delivers what a crashed one has left behind.
 */
public final class OutboxProducer {
    private OutboxProducer() {}

    /**
     * Wraps a producer whose serializers are named in its settings.
     *
     * @param settings those that the producer was made with
     * @param name tells the application's producers apart. It must be the same in every instance
     */
    public static <K, V> Producer<K, V> around(
            Producer<K, V> producer, Map<?, ?> settings, String name, Deduplicator deduplicator) {
        ProducerSettings own = ProducerSettings.of(settings);
        return wrap(
                producer, own, new RecordWriter(own, own.serializer(true), own.serializer(false)), name, deduplicator);
    }

    /** Wraps a producer that was given its serializers as objects. */
    public static <K, V> Producer<K, V> around(
            Producer<K, V> producer,
            Map<?, ?> settings,
            Serializer<K> keys,
            Serializer<V> values,
            String name,
            Deduplicator deduplicator) {
        ProducerSettings own = ProducerSettings.of(settings);
        return wrap(producer, own, new RecordWriter(own, keys, values), name, deduplicator);
    }

    private static <K, V> Producer<K, V> wrap(
            Producer<K, V> producer,
            ProducerSettings settings,
            RecordWriter writer,
            String name,
            Deduplicator deduplicator) {
        Assert.isTrue(!settings.cluster().isEmpty(), "The producer's settings have no bootstrap.servers");
        RelayProducer relay = new RelayProducer(name, () -> settings);
        EngineRegistry.of(deduplicator).relayThrough(relay);
        return SendCatcher.around(producer, relay, () -> writer, SendCatcher.Framework.NONE);
    }
}
