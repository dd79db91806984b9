package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Fingerprint;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A case with what only the engine needs.
 *
 * @param version rises with every change, for compare-and-set
 * @param asksLeft how often the worker may still ask the reconciler
 * @param triesLeft how often the worker may still run the record
 */
record StoredCase(
        Case view,
        int version,
        int asksLeft,
        int triesLeft,
        @Nullable UUID order,
        Fingerprint fingerprint) {
    static final int MOST_ASKS = 10;

    long id() {
        return view.id();
    }

    Reason reason() {
        return view.reason();
    }

    boolean hasWork() {
        return view.isOpen() && !view.contested() && (reason() == Reason.UNKNOWN ? asksLeft : triesLeft) > 0;
    }

    boolean isOfSameOperation(StoredCase other) {
        return view.key().hash().equals(other.view.key().hash());
    }

    StoredCase taken() {
        return new StoredCase(view, version + 1, asksLeft, triesLeft, order, fingerprint);
    }
}
