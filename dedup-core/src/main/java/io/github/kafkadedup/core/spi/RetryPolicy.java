package io.github.kafkadedup.core.spi;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** How often and how soon something that has failed is tried again. Each wait is twice the last, up to the longest. */
public record RetryPolicy(int tries, Duration backOff, Duration longest) {
    public RetryPolicy {
        Assert.isTrue(tries >= 1, "dedup.retry.tries must be at least 1");
        Assert.isTrue(!backOff.isNegative(), "dedup.retry.back-off cannot be negative");
    }

    public RetryPolicy(int tries, Duration backOff) {
        this(tries, backOff, Duration.ofMinutes(5));
    }

    /** Returns the wait after this many failures, or null if no try is left. */
    public @Nullable Duration after(int failures) {
        return failures < tries ? waitAfter(failures) : null;
    }

    /** Returns the wait after this many failures of something that is tried without end. */
    public Duration waitAfter(int failures) {
        Duration wait = backOff.multipliedBy(1L << Math.min(20, Math.max(0, failures - 1)));
        return wait.compareTo(longest) < 0 ? wait : longest;
    }
}
