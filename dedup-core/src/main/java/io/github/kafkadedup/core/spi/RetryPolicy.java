package io.github.kafkadedup.core.spi;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * How often and how soon something that has failed is tried again. Each wait is twice the last, up to the longest.
 *
 * @param retryFor how long a case is tried again after those tries
 */
public record RetryPolicy(int tries, Duration backOff, Duration longest, Duration retryFor) {
    private static final Duration LONGEST_FOR_CASES = Duration.ofMinutes(15);
    private static final Duration SHORTEST_FOR_CASES = Duration.ofMillis(10);

    public RetryPolicy {
        Assert.isTrue(tries >= 1, "retry.tries must be at least 1");
        Assert.isTrue(!backOff.isNegative(), "retry.back-off cannot be negative");
        Assert.isTrue(!retryFor.isNegative() && retryFor.toDays() <= 36_500, "retry.for must be from 0s to 36500d");
    }

    public static RetryPolicy of(int tries, Duration backOff, Duration retryFor) {
        return new RetryPolicy(tries, backOff, Duration.ofMinutes(5), retryFor);
    }

    /** For something that is tried without end. */
    public static RetryPolicy waits(Duration first, Duration longest) {
        return new RetryPolicy(Integer.MAX_VALUE, first, longest, Duration.ZERO);
    }

    /** Returns the wait after this many failures, or null if no try is left. */
    public @Nullable Duration after(int failures) {
        return failures < tries ? waitAfter(failures) : null;
    }

    public Duration waitAfter(int failures) {
        return shorter(backOff.multipliedBy(1L << Math.min(20, Math.max(0, failures - 1))), longest);
    }

    /** Returns a case's wait once its tries are used up. It grows even where the tries had no wait between them. */
    public Duration laterWait(int failures, Duration timeLeft) {
        Duration first = Collections.max(List.of(backOff, SHORTEST_FOR_CASES));
        return waits(first, shorter(LONGEST_FOR_CASES, timeLeft)).waitAfter(failures);
    }

    /** Returns about how long all the tries of one record take. */
    public Duration timeOfAllTries() {
        return waitAfter(tries).minus(waitAfter(1));
    }

    private static Duration shorter(Duration one, Duration other) {
        return one.compareTo(other) < 0 ? one : other;
    }
}
