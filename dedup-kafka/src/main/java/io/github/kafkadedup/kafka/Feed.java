package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Replay;
import io.github.kafkadedup.core.key.Position;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** One subscription that feeds a scope: a listener container, or a plain consumer. */
abstract class Feed implements AutoCloseable {
    private final RecordReader reader = new RecordReader(this::client);
    // Not closed: a deserializer may be the very instance that the consumer uses.
    private final FromSettings<ClientSettings, Deserializer<?>> keys =
            new FromSettings<>(this::client, unused -> deserializer(true), old -> {});
    private final FromSettings<ClientSettings, Deserializer<?>> values =
            new FromSettings<>(this::client, unused -> deserializer(false), old -> {});
    private final FromSettings<ClientSettings, List<ConsumerInterceptor<Object, Object>>> interceptors =
            new FromSettings<>(
                    this::client, ClientSettings::interceptors, old -> old.forEach(ConsumerInterceptor::close));

    /** Returns the settings of the consumer that is running now. Each new consumer gives another object. */
    abstract ClientSettings client();

    /** Returns the names of its topics, or none where only a pattern is known. */
    abstract Collection<String> topics();

    boolean reads(String topic) {
        return topics().contains(topic);
    }

    abstract boolean isReady();

    /** Hands a decoded record to the application, and from there to the replay. */
    abstract void replay(Replay replay, ConsumerRecord<Object, Object> record);

    Deserializer<?> deserializer(boolean forKeys) {
        return client().deserializer(forKeys);
    }

    final RecordReader reader() {
        return reader;
    }

    /** Returns the bytes at a position, or {@link Original#NONE} if they are gone or reading has failed too often. */
    final Original original(Position position) {
        return asOriginal(reader.readOrGiveUp(position));
    }

    static Original asOriginal(@Nullable ConsumerRecord<byte[], byte[]> raw) {
        return raw == null ? Original.NONE : new Original(Original.Kept.ORIGINAL, raw.key(), raw.value(), headers(raw));
    }

    /** Returns the record's original bytes or, if they cannot be had, what can be made of the record in hand. */
    final Original original(ConsumerRecord<?, ?> record) {
        Position position = Positions.of(record);
        Original original = original(position);
        return original.kept().hasBytes()
                ? original
                : InHand.original(record, headers(record), bytes -> decode(position, bytes, true));
    }

    private static List<Original.Header> headers(ConsumerRecord<?, ?> record) {
        return Arrays.stream(record.headers().toArray())
                .filter(header -> !header.key().startsWith(Unreadable.HEADER_PREFIX))
                .map(header -> new Original.Header(header.key(), header.value()))
                .toList();
    }

    /** Gives a stored record to the application as its consumer would: deserialised, and through its interceptors. */
    final synchronized ConsumerRecord<Object, Object> receive(Position position, Original original) {
        ConsumerRecords<Object, Object> records = Batches.of(List.of(decode(position, original, true)));
        for (ConsumerInterceptor<Object, Object> interceptor : interceptors.get()) {
            records = interceptor.onConsume(records);
        }
        Assert.state(records.count() == 1, "A ConsumerInterceptor has dropped or split the record");
        return records.iterator().next();
    }

    private synchronized ConsumerRecord<Object, Object> decode(
            Position position, Original original, boolean withValue) {
        Headers headers = new RecordHeaders();
        original.headers().forEach(header -> headers.add(header.name(), header.value()));
        byte[] key = original.key();
        byte[] value = withValue ? original.value() : null;
        return new ConsumerRecord<>(
                position.topic(),
                position.partition(),
                position.offset(),
                position.timestamp(),
                TimestampType.CREATE_TIME,
                key == null ? ConsumerRecord.NULL_SIZE : key.length,
                value == null ? ConsumerRecord.NULL_SIZE : value.length,
                key == null ? null : keys.get().deserialize(position.topic(), headers, ByteBuffer.wrap(key)),
                value == null ? null : values.get().deserialize(position.topic(), headers, ByteBuffer.wrap(value)),
                headers,
                Optional.empty());
    }

    /** Decodes just enough to know the record's id and order, and does without the key if that fails too. */
    final ConsumerRecord<Object, Object> decodeEnvelope(Position position, Original original) {
        try {
            return decode(position, original, false);
        } catch (RuntimeException unreadableKey) {
            return decode(position, new Original(original.kept(), null, null, original.headers()), false);
        }
    }

    @Override
    public void close() {
        reader.close();
        interceptors.close();
    }
}
