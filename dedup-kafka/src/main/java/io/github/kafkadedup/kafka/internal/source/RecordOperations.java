package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.jspecify.annotations.Nullable;

/** Describes one scope's records to its engine, whether they could be read or not. */
final class RecordOperations {
    private static final Duration ASK_AGAIN = Duration.ofMinutes(1);

    private final Engine engine;
    private final RecordKeys keys;
    private final Map<String, Moment> topicsNotedAt = new ConcurrentHashMap<>();

    RecordOperations(Engine engine, RecordKeys keys) {
        this.engine = engine;
        this.keys = keys;
    }

    Operation of(Subscription subscription, ConsumerRecord<?, ?> record, @Nullable Object payload) {
        Position first = subscription.firstPosition(record);
        noteTopic(first);
        return keys.operation(record, first, payload, () -> subscription.original(record))
                .deliveredAt(Positions.of(record));
    }

    /** Describes a record that has failed before the engine got it. */
    RecordTries.Failed failedOnItsWay(Subscription subscription, ConsumerRecord<?, ?> record) {
        Supplier<Operation> operation =
                () -> unreadable(record, subscription.firstPosition(record), () -> subscription.original(record));
        return new RecordTries.Failed(Positions.of(record), engine, operation, false);
    }

    /** Describes the record that a consumer's poll could not deserialise. */
    RecordTries.Failed failedInPoll(Subscription subscription, RecordDeserializationException failure) {
        Position position = Positions.of(failure);
        Original original = Subscription.asOriginal(failure);
        // The deserializer may have removed headers before it failed, so the topic is asked first.
        Supplier<Original> bytes = () -> subscription.originalOr(position, () -> original);
        return new RecordTries.Failed(
                position,
                engine,
                () -> unreadable(subscription.decodeEnvelope(position, original), position, bytes),
                false);
    }

    private Operation unreadable(ConsumerRecord<?, ?> record, Position first, Supplier<Original> original) {
        Unreadable.throwIfKeyMayBeReadLater(record);
        noteTopic(first);
        return keys.unreadable(record, first, original).deliveredAt(Positions.of(record));
    }

    /** A topic's id must be stored before its first row, or nobody could tell later that it was made anew. */
    private void noteTopic(Position position) {
        Moment noted = topicsNotedAt.get(position.topic());
        // Offset 0 is where a topic begins that was made anew under a running consumer.
        if (noted == null || position.offset() == 0 || noted.isOlderThan(ASK_AGAIN)) {
            topicsNotedAt.put(position.topic(), Moment.now());
            engine.noteTopic(position);
        }
    }
}
