package io.github.kafkadedup.core.spi;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One delivery, as the engine takes it.
 *
 * @param position where the record first stood in its source; null for a call, which its caller retries
 * @param tenant null in a scope without tenants, and for a record that names none
 * @param order shared by the records that must not overtake each other, or null
 * @param messageId a readable message id, for operators
 * @param recordKeyDigest of its Kafka key, by which an erasure finds it; a duplicate never needs it
 * @param original fetches the record's bytes, only if it has to be parked or compared; throws while the source is away
 *
 */
public record Operation(
        Key key,
        Fingerprint fingerprint,
        @Nullable Position position,
        @Nullable String tenant,
        @Nullable UUID order,
        @Nullable String messageId,
        Supplier<@Nullable Long> recordKeyDigest,
        Supplier<Original> original,
        Traits traits,
        Origin origin) {

    /**
     * What makes a record's key less than the whole truth.
     *
     * @param subject its topic and Kafka key, in a scope whose keys come from the payload, which a tombstone lacks
     * @param tombstone whether it deletes that subject
     * @param weakId whether its id is from a header that some producers use for an entity instead of a message
     * @param onceKeyedByPosition whether stored format 1 could not read its id, and so keyed it by its position
     * @param onTopic gives the fingerprint that it would have had on another topic, in a scope that tells topics apart
     */
    public record Traits(
            @Nullable UUID subject,
            boolean tombstone,
            boolean weakId,
            boolean onceKeyedByPosition,
            @Nullable Function<String, Fingerprint> onTopic) {
        public static final Traits NONE = new Traits(null, false, false, false, null);
    }

    public static Operation ofCall(Key key, Fingerprint fingerprint) {
        return new Operation(
                key,
                fingerprint,
                null,
                null,
                null,
                null,
                () -> null,
                () -> Original.NONE,
                Traits.NONE,
                new Origin.Caller());
    }

    public static Operation ofRecord(
            Key key,
            Fingerprint fingerprint,
            Position position,
            @Nullable UUID order,
            @Nullable String messageId,
            Supplier<Original> original) {
        return new Operation(
                key,
                fingerprint,
                position,
                null,
                order,
                messageId,
                () -> null,
                original,
                Traits.NONE,
                new Origin.Live(position));
    }

    public Operation with(Traits traits, Supplier<@Nullable Long> recordKeyDigest) {
        return new Operation(
                key, fingerprint, position, tenant, order, messageId, recordKeyDigest, original, traits, origin);
    }

    public Operation with(Key key, @Nullable Position position) {
        return new Operation(
                key, fingerprint, position, tenant, order, messageId, recordKeyDigest, original, traits, origin);
    }

    public Operation deliveredAt(Position at) {
        return new Operation(
                key,
                fingerprint,
                position,
                tenant,
                order,
                messageId,
                recordKeyDigest,
                original,
                traits,
                new Origin.Live(at));
    }

    public Operation with(Supplier<Original> original) {
        return new Operation(
                key, fingerprint, position, tenant, order, messageId, recordKeyDigest, original, traits, origin);
    }

    public Operation ofTenant(@Nullable String tenant) {
        return new Operation(
                key, fingerprint, position, tenant, order, messageId, recordKeyDigest, original, traits, origin);
    }

    public Operation withoutOrder() {
        return new Operation(
                key, fingerprint, position, tenant, null, messageId, recordKeyDigest, original, traits, origin);
    }

    public boolean isCall() {
        return origin instanceof Origin.Caller;
    }

    public boolean isLive() {
        return origin instanceof Origin.Live;
    }

    /** Is not for a call. */
    public Position recordPosition() {
        return requireNonNull(position);
    }

    public boolean isReplay() {
        return origin instanceof Origin.Replayed;
    }

    public UUID hash() {
        return key.hash();
    }
}
