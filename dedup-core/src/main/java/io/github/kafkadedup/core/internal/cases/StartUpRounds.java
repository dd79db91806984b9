package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** The times after a start-up at which old cases are looked at. In a rolling deploy the old release still parks records for a while. */
final class StartUpRounds {
    private static final List<Duration> AFTER =
            Stream.of(0, 30, 120, 300, 900).map(Duration::ofSeconds).toList();

    private final Moment startedAt = Moment.now();
    private final AtomicInteger done = new AtomicInteger();

    boolean isDue() {
        int next = done.get();
        return next < AFTER.size() && startedAt.plus(AFTER.get(next)).hasCome();
    }

    boolean isFirst() {
        return done.get() == 0;
    }

    /** Ends a round, and tells whether it was the last. */
    boolean end() {
        return done.incrementAndGet() == AFTER.size();
    }
}
