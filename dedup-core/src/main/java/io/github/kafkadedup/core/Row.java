package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Fingerprint;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One row of the inbox, as it was read.
 *
 * @param alive whether the attempt's lease, or a later sign of life, is still valid
 * @param age how long an UNKNOWN row has been so, by the database's clock
 */
@SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
record Row(
        UUID hash,
        State state,
        int attempt,
        Fingerprint fingerprint,
        @Nullable String position,
        byte @Nullable [] result,
        boolean alive,
        Duration age) {

    /** Tells whether the operation uses this row's key for something else. */
    boolean contradicts(Operation operation) {
        boolean sameRecord = position != null && position.equals(operation.position());
        return !sameRecord && fingerprint.contradicts(operation.fingerprint());
    }
}
