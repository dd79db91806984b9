package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Key;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A case with what only the engine needs.
 *
 * @param version rises with every change, for compare-and-set
 */
public record StoredCase(
        Case view, CaseState state, int version, @Nullable UUID order, Fingerprint fingerprint) {
    public long id() {
        return view.id();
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

    /** Returns it as it stands after the worker has moved its due time. */
    public StoredCase taken() {
        return new StoredCase(view, state, version + 1, order, fingerprint);
    }
}
