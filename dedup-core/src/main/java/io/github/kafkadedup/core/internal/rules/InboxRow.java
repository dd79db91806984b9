package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One row of the inbox, as it was read.
 *
 * @param alive whether the attempt's lease, or a later sign of life, is still valid
 * @param conflicted whether its weak id has come with other content
 * @param age how long an UNKNOWN row has been so, by the database's clock
 * @param stepped whether its attempt has written each outside effect into the journal before making it
 * @param hasJournal whether the row is FAILED although some of its steps have run
 */
@SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
public record InboxRow(
        UUID hash,
        State state,
        int attempt,
        Fingerprint fingerprint,
        @Nullable Position position,
        byte @Nullable [] result,
        boolean alive,
        boolean conflicted,
        Duration age,
        boolean stepped,
        boolean hasJournal,
        long changedMillis) {

    public boolean isAt(@Nullable Position other) {
        return position != null && position.equals(other);
    }

    public boolean isFinal() {
        return state == State.SUCCEEDED || state == State.DISCARDED;
    }

    public InboxRow afterConflict() {
        return new InboxRow(
                hash,
                state,
                attempt,
                fingerprint,
                position,
                result,
                alive,
                true,
                age,
                stepped,
                hasJournal,
                changedMillis);
    }
}
