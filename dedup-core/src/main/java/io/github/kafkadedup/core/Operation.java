package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Key;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One delivery, as the engine takes it. For adapters.
 *
 * @param position where the record first stood in its source, in ASCII; null for a call, which its caller retries
 * @param order shared by the records that must not overtake each other, or null
 * @param messageId a readable message id, for operators
 * @param original fetches the record's bytes, only if it has to be parked; throws while the source is away
 * @param replayOf the case that the record was taken from; set by the engine alone
 */
public record Operation(
        Key key,
        Fingerprint fingerprint,
        @Nullable String position,
        @Nullable UUID order,
        @Nullable String messageId,
        Supplier<Original> original,
        @Nullable Replay replayOf) {

    public static Operation ofCall(Key key, Fingerprint fingerprint) {
        return new Operation(key, fingerprint, null, null, null, () -> Original.NONE, null);
    }

    public static Operation ofRecord(
            Key key,
            Fingerprint fingerprint,
            String position,
            @Nullable UUID order,
            @Nullable String messageId,
            Supplier<Original> original) {
        return new Operation(key, fingerprint, position, order, messageId, original, null);
    }

    UUID hash() {
        return key.hash();
    }
}
