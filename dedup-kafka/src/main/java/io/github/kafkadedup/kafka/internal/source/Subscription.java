package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.cluster.RecordReader;
import io.github.kafkadedup.kafka.internal.cluster.RemadeOnChange;
import io.github.kafkadedup.kafka.internal.record.Batches;
import io.github.kafkadedup.kafka.internal.record.Positions;
import io.github.kafkadedup.kafka.internal.record.RecordInHand;
import io.github.kafkadedup.kafka.internal.record.Unreadable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordDeserializationException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** One subscription that feeds a scope: a listener container, or a plain consumer. */
public abstract class Subscription implements Pauses.Partitions, AutoCloseable {
    private final List<KafkaScope> scopes = new CopyOnWriteArrayList<>();
    private final Pauses pauses = new Pauses(this);
    private final RetryTracker retries = new RetryTracker(this);
    private final OwnRetries ownRetries = new OwnRetries();
    private final Map<TopicPartition, Integer> survivors = new ConcurrentHashMap<>();

    private final RecordReader reader = new RecordReader(this::client);
    // Not closed: a deserializer may be the very instance that the consumer uses.
    private final RemadeOnChange<ClientSettings, Deserializer<?>> keys =
            new RemadeOnChange<>(this::client, unused -> deserializer(true), old -> {});
    private final RemadeOnChange<ClientSettings, Deserializer<?>> values =
            new RemadeOnChange<>(this::client, unused -> deserializer(false), old -> {});
    private final RemadeOnChange<ClientSettings, List<ConsumerInterceptor<Object, Object>>> interceptors =
            new RemadeOnChange<>(
                    this::client, ClientSettings::interceptors, old -> old.forEach(ConsumerInterceptor::close));

    /** Returns the settings of the consumer that is running now. Each new consumer gives another object. */
    public abstract ClientSettings client();

    /** Returns the names of its topics, or none where only a pattern is known. */
    public abstract Collection<String> topics();

    public boolean reads(String topic) {
        return topics().contains(topic);
    }

    /** As {@link #reads}, but also true while its topics are not known. */
    public boolean mayRead(String topic) {
        return reads(topic);
    }

    public abstract boolean mayGet(TopicPartition partition);

    public abstract @Nullable String group();

    public abstract boolean isReady();

    /**
     * Takes a record into the application away from its consumer's thread, on a lane or in a replay, and hands what arrives to the
     * engine.
     *
     * @return the failure that the application has not disposed of, or null
     */
    public abstract @Nullable Throwable runDetached(
            ConsumerRecord<Object, Object> record,
            int tryNumber,
            boolean isReplay,
            Function<Received, Outcome<Object>> engine);

    /** Tells whether stored records may run together: its live ones do, and have neither replies nor a Kafka transaction. */
    public abstract boolean sharesTransactions();

    /** Hands over what takes these records up to the listener, away from their consumer's thread, without running them. */
    public abstract void receiveDetached(
            List<ConsumerRecord<Object, Object>> records, Consumer<IntFunction<@Nullable Received>> engine);

    /** Returns where the record stood before any retry topic moved it. */
    public Position firstPosition(ConsumerRecord<?, ?> record) {
        return Positions.of(record);
    }

    public int concurrency() {
        return 1;
    }

    /** Tells whether failed records go to the application's own error handling, instead of to {@link #retries}. */
    public boolean hasOwnErrorHandling() {
        return false;
    }

    /** A partition may have come here because a record killed its last owner. */
    public final void assigned(Collection<TopicPartition> partitions) {
        partitions.forEach(survivors::remove);
        if (!partitions.isEmpty()) {
            losses().forEach(Losses::noteAssignment);
        }
    }

    /** After a crash, the killer is among the first records of its partition to run, as many as run at once. */
    final boolean mayHaveKilledAProcess(ConsumerRecord<?, ?> record) {
        return survivors.getOrDefault(Positions.partitionOf(record), 0)
                < firstScope().engine().parallelism();
    }

    final void noteSurvived(ConsumerRecord<?, ?> record) {
        if (mayHaveKilledAProcess(record)) {
            survivors.merge(Positions.partitionOf(record), 1, Integer::sum);
        }
    }

    public final OwnRetries ownRetries() {
        return ownRetries;
    }

    final List<Losses> losses() {
        return scopes.stream().map(scope -> scope.engine().losses()).toList();
    }

    /** Returns the metadata for an offset commit, or null if what Kafka has must stay until a scope has checked it. */
    public final @Nullable String stamp() {
        // A broker takes 4,096 characters by default.
        int witnesses = Math.max(1, Math.min(8, 60 / scopes.size()));
        List<@Nullable String> stamps =
                losses().stream().map(losses -> losses.stamp(witnesses)).toList();
        return stamps.contains(null) ? null : String.join(" ", stamps);
    }

    final void serve(KafkaScope scope) {
        scopes.add(scope);
    }

    /** Returns the scope that keeps the records which cannot be read, and so belong to no method yet. */
    public final KafkaScope firstScope() {
        return scopes.get(0);
    }

    /** Tells whether a record's scope is known before a method has taken it. */
    final boolean hasOneScope() {
        return scopes.size() == 1;
    }

    public final Pauses pauses() {
        return pauses;
    }

    public final RetryTracker retries() {
        return retries;
    }

    public abstract Deserializer<?> deserializer(boolean forKeys);

    public final RecordReader reader() {
        return reader;
    }

    /** Returns the bytes at a position, or {@link Original#NONE} if they are gone. Throws while the broker is away. */
    final Original original(Position position) {
        return asOriginal(reader.read(position));
    }

    /** As {@link #original(Position)}, but where reading has failed too often a stand-in will do, if that has bytes. */
    final Original originalOr(Position position, Supplier<Original> standIn) {
        Original read = asOriginal(reader.readOrGiveUp(position));
        Original best = read.kept().hasBytes() ? read : standIn.get();
        if (best.kept().hasBytes()) {
            return best;
        }
        Original atLast = original(position);
        return atLast.kept().hasBytes() ? atLast : best;
    }

    static Original asOriginal(@Nullable ConsumerRecord<byte[], byte[]> raw) {
        return raw == null
                ? Original.NONE
                : new Original(Original.Kept.ORIGINAL, raw.key(), raw.value(), headers(raw.headers()));
    }

    static Original asOriginal(RecordDeserializationException failure) {
        return new Original(
                Original.Kept.ORIGINAL,
                new Content(failure.keyBuffer()).bytes(),
                new Content(failure.valueBuffer()).bytes(),
                headers(failure.headers()));
    }

    /** Returns the record's original bytes or, if they cannot be had, what can be made of the record in hand. */
    final Original original(ConsumerRecord<?, ?> record) {
        Position position = Positions.of(record);
        return originalOr(
                position,
                () -> RecordInHand.original(record, headers(record.headers()), bytes -> decode(position, bytes, true)));
    }

    static List<Original.Header> headers(Headers headers) {
        return Arrays.stream(headers.toArray())
                .filter(header -> !header.key().startsWith(Unreadable.HEADER_PREFIX))
                .map(header -> new Original.Header(header.key(), header.value()))
                .toList();
    }

    /** Gives a stored record to the application as its consumer would: deserialised, and through its interceptors. */
    final synchronized ConsumerRecord<Object, Object> receive(Position position, Original original) {
        ConsumerRecords<Object, Object> records;
        try {
            records = Batches.of(List.of(decode(position, original, true)));
        } catch (RuntimeException | Error e) {
            throw new RecordDeserializationException(
                    null,
                    Positions.partitionOf(position),
                    position.offset(),
                    position.timestamp(),
                    TimestampType.CREATE_TIME,
                    null,
                    null,
                    new RecordHeaders(),
                    "Error deserializing " + position,
                    e);
        }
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

    /** Decodes just enough to know the record's id and order, and does without a key that can never be read. */
    final ConsumerRecord<Object, Object> decodeEnvelope(Position position, Original original) {
        try {
            return decode(position, original, false);
        } catch (RuntimeException | Error unreadableKey) {
            if (unreadableKey instanceof RuntimeException away && Unreadable.mayPass(away)) {
                throw away;
            }
            return decode(position, new Original(original.kept(), null, null, original.headers()), false);
        }
    }

    @Override
    public void close() {
        reader.close();
        interceptors.close();
    }
}
