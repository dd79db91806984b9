package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Replay;
import io.github.kafkadedup.core.key.Content;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.kafka.support.serializer.DeserializationException;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** One subscription that feeds a scope: a listener container, or a plain consumer. */
abstract class Feed implements AutoCloseable {
    private final ClientSettings client;
    private final RecordReader reader;
    private final Supplier<Deserializer<?>> keys = SingletonSupplier.of(() -> deserializer(true));
    private final Supplier<Deserializer<?>> values = SingletonSupplier.of(() -> deserializer(false));

    private final Supplier<List<ConsumerInterceptor<Object, Object>>> interceptors =
            SingletonSupplier.of(() -> client().interceptors());

    Feed(ClientSettings client) {
        this.client = client;
        this.reader = new RecordReader(client);
    }

    /** Returns the names of its topics, or none where only a pattern is known. */
    abstract Collection<String> topics();

    boolean reads(String topic) {
        return topics().contains(topic);
    }

    abstract boolean isReady();

    /** Hands a decoded record to the application, and from there to the replay. */
    abstract void replay(Replay replay, ConsumerRecord<Object, Object> record);

    Deserializer<?> deserializer(boolean forKeys) {
        return client.deserializer(forKeys);
    }

    final ClientSettings client() {
        return client;
    }

    /** Returns the bytes at a position, or {@link Original#NONE}. */
    final Original original(Position position) {
        ConsumerRecord<byte[], byte[]> raw = reader.read(position);
        return raw == null ? Original.NONE : new Original(Original.Kept.ORIGINAL, raw.key(), raw.value(), headers(raw));
    }

    /** Returns the record's original bytes or, if the topic has lost them, what can be made of the record in hand. */
    final Original original(ConsumerRecord<?, ?> record) {
        Original original = original(Position.of(record));
        if (original.kept().hasBytes()) {
            return original;
        }
        try {
            DeserializationException unread = Unreadable.inHeaders(record);
            byte[] key = unread != null && unread.isKey() ? unread.getData() : new Content(record.key()).bytes();
            byte[] value = unread != null && !unread.isKey() ? unread.getData() : new Content(record.value()).bytes();
            return new Original(Original.Kept.IN_HAND, key, value, headers(record));
        } catch (IllegalArgumentException cannotBeWritten) {
            return Original.NONE;
        }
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
    }
}
