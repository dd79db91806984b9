package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Fingerprint;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One row of the inbox, as it was read.
 *
 * @param alive whether the attempt's lease, or a later sign of life, is still valid
 * @param conflicted whether its weak id has come with other content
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
        boolean conflicted,
        Duration age) {

    boolean isAt(@Nullable String other) {
        return position != null && position.equals(other);
    }

    Row afterConflict() {
        return new Row(hash, state, attempt, fingerprint, position, result, alive, true, age);
    }
}
