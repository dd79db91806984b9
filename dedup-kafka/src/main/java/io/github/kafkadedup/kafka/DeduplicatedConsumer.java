package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.internal.plain.ConsumerLoop;
import java.sql.Connection;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;

/**
 * Deduplication around a plain {@link Consumer}, with no Spring context. It seeks, pauses, parks and commits offsets;
 * the application subscribes, loops and closes its consumer.
 *
 * <p>Use it on the consumer's thread. The handler is also called on background threads, several at once, to replay cases.
 */
public final class DeduplicatedConsumer<K, V> implements AutoCloseable {
    private final ConsumerLoop<K, V> loop;
    private final Runnable leaveScope;

    /** The application's work. Its writes on the connection commit together with the record of its success. */
    @FunctionalInterface
    public interface Handler<K, V> {
        void handle(ConsumerRecord<K, V> record, Connection connection) throws Exception;
    }

    /** Finds out what became of a doubtful attempt. Its writes commit only with {@link Verdict#happened()}. */
    @FunctionalInterface
    public interface Reconciler<K, V> {
        Verdict reconcile(ConsumerRecord<K, V> record, Connection connection) throws Exception;
    }

    DeduplicatedConsumer(ConsumerLoop<K, V> loop, Runnable leaveScope) {
        this.loop = loop;
        this.leaveScope = leaveScope;
    }

    /**
     * Begins to describe a deduplicated consumer.
     *
     * @param settings those that the consumer was made with, to reach the same cluster and deserialise in the same way
     */
    public static <K, V> ConsumerBuilder<K, V> around(Consumer<K, V> consumer, Map<?, ?> settings) {
        return new ConsumerBuilder<>(consumer, settings);
    }

    /** Polls once and {@linkplain #process processes} what comes. A record that cannot be deserialised is parked. */
    public void poll(Duration timeout) {
        process(loop.poll(timeout));
    }

    /** Handles one poll's records and commits their offsets. Call it after every poll, also an empty one. */
    public void process(ConsumerRecords<K, V> records) {
        loop.process(records);
    }

    /** Pauses partitions until {@link #resume}. The library pauses them too, and could end a pause that it does not know of. */
    public void pause(Collection<TopicPartition> partitions) {
        loop.pause(partitions);
    }

    /** Ends a {@link #pause}. */
    public void resume(Collection<TopicPartition> partitions) {
        loop.resume(partitions);
    }

    /**
     * Returns a listener to subscribe with. With parallelism, it lets the running records of a partition that is taken away
     * finish, and commits their offsets. Without it, those come to the next owner as duplicates.
     */
    public ConsumerRebalanceListener rebalanceListener() {
        return new ConsumerRebalanceListener() {
            @Override
            public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                loop.giveUp(partitions);
            }

            @Override
            public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}
        };
    }

    /**
     * Lets running records finish and commits their offsets. If no other consumer feeds the scope, that closes too, and
     * can be opened again. The Kafka consumer stays open.
     */
    @Override
    public void close() {
        loop.close();
        leaveScope.run();
    }
}
