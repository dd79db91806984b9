package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A piece of background work, and when it runs: at a fixed pause, or whenever the scan, once a second, finds it due.
 *
 * @param isDue takes what the database has for the routine's scope
 * @param round tells whether it has found work, so that another round follows at once
 */
record Routine(
        Scheduler.Pool pool, @Nullable Duration pause, Predicate<Set<Overview.Job>> isDue, BooleanSupplier round) {
    static Routine every(Duration pause, Scheduler.Pool pool, Runnable task) {
        return new Routine(pool, pause, due -> false, Scheduler.once(task));
    }

    static Routine when(Predicate<Set<Overview.Job>> isDue, Scheduler.Pool pool, BooleanSupplier round) {
        return new Routine(pool, null, isDue, round);
    }
}
