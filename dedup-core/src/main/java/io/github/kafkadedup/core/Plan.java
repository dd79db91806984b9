package io.github.kafkadedup.core;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the worker is to do about a case.
 *
 * @param delay how long until it looks, or null for not until something changes
 */
record Plan(
        Reason reason,
        int asksLeft,
        int triesLeft,
        @Nullable Duration delay) {
    static Plan forPerson(Reason reason) {
        return new Plan(reason, 0, 0, null);
    }

    static Plan unchanged(StoredCase stored, @Nullable Duration delay) {
        return new Plan(stored.reason(), stored.asksLeft(), stored.triesLeft(), delay);
    }

    @Nullable
    Long delayMillis() {
        return delay == null ? null : delay.toMillis();
    }
}
