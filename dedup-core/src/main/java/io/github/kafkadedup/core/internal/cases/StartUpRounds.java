package io.github.kafkadedup.core.internal.cases;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** The times after a start-up at which old cases are looked at. In a rolling deploy the old release still parks records for a while. */
final class StartUpRounds {
    private static final List<Duration> AFTER =
            Stream.of(0, 30, 120, 300, 900).map(Duration::ofSeconds).toList();

    private final long startedAt = System.nanoTime();
    private final AtomicInteger done = new AtomicInteger();

    boolean isDue() {
        int next = done.get();
        return next < AFTER.size()
                && System.nanoTime() - startedAt >= AFTER.get(next).toNanos();
    }

    boolean isFirst() {
        return done.get() == 0;
    }

    /** Ends a round, and tells whether it was the last. */
    boolean end() {
        return done.incrementAndGet() == AFTER.size();
    }
}
