package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The library's threads. Each kind of job has its own, so that a slow reconciler cannot starve a lease. */
final class BackgroundJobs implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(BackgroundJobs.class);

    enum Lane {
        LEASES(1),
        INTERRUPTS(1),
        CASES(4),
        RELAY(1),
        PURGE(1);

        private final int threads;

        Lane(int threads) {
            this.threads = threads;
        }
    }

    private final Map<Lane, ScheduledThreadPoolExecutor> lanes = new EnumMap<>(Lane.class);

    BackgroundJobs() {
        for (Lane lane : Lane.values()) {
            ThreadFactory threads = Threads.daemons("dedup-" + lane.name().toLowerCase(Locale.ROOT) + "-");
            lanes.put(
                    lane,
                    new ScheduledThreadPoolExecutor(lane.threads, threads, new ThreadPoolExecutor.DiscardPolicy()));
        }
    }

    /** Runs the round again and again: at once while it finds work, and otherwise after the pause. */
    void repeat(Lane lane, String scope, Duration pause, BooleanSupplier round) {
        new Job(requireNonNull(lanes.get(lane)), scope, pause, round).runIn(pause, false);
    }

    void every(Lane lane, String scope, Duration pause, Runnable task) {
        repeat(lane, scope, pause, () -> {
            task.run();
            return false;
        });
    }

    @Override
    public void close() {
        lanes.values().forEach(ScheduledThreadPoolExecutor::shutdownNow);
    }

    private record Job(ScheduledExecutorService threads, String scope, Duration pause, BooleanSupplier round) {
        /** Of the failures in a row, only the first is logged. */
        private void run(boolean failedBefore) {
            boolean failed = false;
            boolean more = false;
            try {
                more = round.getAsBoolean();
            } catch (RuntimeException | Error e) {
                if (!failedBefore && !threads.isShutdown()) {
                    LOG.warn(
                            "Scope {}: background work failed and will be tried again: {}", scope, Failures.outline(e));
                }
                failed = true;
            }
            runIn(more ? Duration.ZERO : pause, failed);
        }

        @SuppressWarnings("FutureReturnValueIgnored") // run() lets nothing escape.
        void runIn(Duration delay, boolean failedBefore) {
            threads.schedule(() -> run(failedBefore), delay.toNanos(), TimeUnit.NANOSECONDS);
        }
    }
}
