package io.github.kafkadedup.core.spi;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The count of a record's runs, live or as a case.
 *
 * @param left how many quick ones it may still make; it stays 1 during the later ones
 * @param failures how many have failed since a person, a start-up or the end of an outage gave reason to hope
 * @param timeLeft how much of {@code retry.for} remains, or null before that has begun
 */
public record Tries(int left, int failures, @Nullable Duration timeLeft) {
    public static final Tries NONE = new Tries(0, 0, null);

    public static Tries all(RetryPolicy retry) {
        return new Tries(retry.tries(), 0, null);
    }

    public Tries afterFailure() {
        return new Tries(Math.max(0, left - 1), failures + 1, timeLeft);
    }

    public boolean hasTime() {
        return timeLeft == null || timeLeft.toMillis() > 0;
    }
}
