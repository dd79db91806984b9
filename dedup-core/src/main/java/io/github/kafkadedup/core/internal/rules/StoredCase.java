package io.github.kafkadedup.core.internal.rules;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A case with what only the engine needs.
 *
 * @param position null for a call's case
 * @param version rises with every change, for compare-and-set
 */
public record StoredCase(
        Case view,
        @Nullable Position position,
        CaseState state,
        int version,
        @Nullable UUID order,
        Fingerprint fingerprint) {
    public long id() {
        return view.id();
    }

    /** Is not for a call's case. */
    public Position recordPosition() {
        return requireNonNull(position);
    }

    public Reason reason() {
        return state.reason();
    }

    public boolean standsForItsKey() {
        return CaseState.standsForItsKey(reason());
    }

    /** Returns the key under which a replay runs. */
    public Key replayKey() {
        return standsForItsKey() ? view.key() : Key.ofPosition(view.scope(), view.position());
    }

    public boolean isOfSameOperation(StoredCase other) {
        return view.key().hash().equals(other.view.key().hash());
    }

    /**
     * Tells whether it has to wait for the oldest open case of its Kafka key. A copy may take the place of a first that cannot
     * run. If the first can, a held copy keeps its own place, which tells whether a tombstone behind it was sent again too.
     */
    public boolean waitsFor(@Nullable StoredCase first) {
        return first != null
                && first.id() < id()
                && (!first.isOfSameOperation(this) || (reason() == Reason.HELD && first.state.isPending()));
    }

    /** Returns it as it stands after the worker has moved its due time. */
    public StoredCase taken() {
        return new StoredCase(view, position, state, version + 1, order, fingerprint);
    }
}
