package io.github.kafkadedup.core;

import java.time.Duration;
import org.springframework.util.Assert;

/** How often and how soon a failed record is tried again. For adapters. */
public record RetryPolicy(int tries, Duration backOff) {
    private static final Duration LONGEST = Duration.ofMinutes(5);

    public RetryPolicy {
        Assert.isTrue(tries >= 1, "dedup.retry.tries must be at least 1");
        Assert.isTrue(!backOff.isNegative(), "dedup.retry.back-off cannot be negative");
    }

    /** Returns the wait after the given number of failures. */
    public Duration after(int failures) {
        Duration wait = backOff.multipliedBy(1L << Math.min(20, Math.max(0, failures - 1)));
        return wait.compareTo(LONGEST) < 0 ? wait : LONGEST;
    }
}
