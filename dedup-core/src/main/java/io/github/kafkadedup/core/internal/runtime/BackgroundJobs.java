package io.github.kafkadedup.core.internal.runtime;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The library's threads. Each kind of job has its own, so that a slow reconciler cannot starve a lease. */
final class BackgroundJobs implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(BackgroundJobs.class);

    enum Pool {
        LEASES(1),
        INTERRUPTS(1),
        SCAN(1),
        SWEEPS(3),
        RELAY(1),
        PURGE(1);

        private final int threads;

        Pool(int threads) {
            this.threads = threads;
        }
    }

    private final Map<Pool, ScheduledThreadPoolExecutor> pools = new EnumMap<>(Pool.class);
    private final ExecutorService lanes = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            TimeUnit.MINUTES,
            new SynchronousQueue<>(),
            Threads.daemons("dedup-worker-"),
            new ThreadPoolExecutor.DiscardPolicy());

    BackgroundJobs() {
        for (Pool pool : Pool.values()) {
            ThreadFactory threads = Threads.daemons("dedup-" + pool.name().toLowerCase(Locale.ROOT) + "-");
            var executor =
                    new ScheduledThreadPoolExecutor(pool.threads, threads, new ThreadPoolExecutor.DiscardPolicy());
            executor.setRemoveOnCancelPolicy(true);
            pools.put(pool, executor);
        }
    }

    /** Returns the threads that run the application's code, and its relays. */
    Executor lanes() {
        return lanes;
    }

    /** Returns what starts the job, unless that is running. It then runs round after round while it finds work. */
    Runnable onDemand(Pool pool, String name, BooleanSupplier round) {
        return new Job(requireNonNull(pools.get(pool)), name, round)::start;
    }

    /** Returns what ends the repetition. */
    Runnable every(Pool pool, String name, Duration pause, Runnable task) {
        ScheduledThreadPoolExecutor threads = requireNonNull(pools.get(pool));
        Job job = new Job(threads, name, () -> {
            task.run();
            return false;
        });
        Future<?> repetition =
                threads.scheduleWithFixedDelay(job::run, pause.toNanos(), pause.toNanos(), TimeUnit.NANOSECONDS);
        return () -> repetition.cancel(false);
    }

    @Override
    public void close() {
        pools.values().forEach(ScheduledThreadPoolExecutor::shutdownNow);
        lanes.shutdownNow();
    }

    private static final class Job {
        private final ExecutorService threads;
        private final String name;
        private final BooleanSupplier round;
        private final AtomicBoolean started = new AtomicBoolean();
        private volatile boolean failedBefore;

        Job(ExecutorService threads, String name, BooleanSupplier round) {
            this.threads = threads;
            this.name = name;
            this.round = round;
        }

        void start() {
            if (!started.getAndSet(true) && !Threads.tryToStart(() -> threads.execute(this::run))) {
                started.set(false);
            }
        }

        /** Of the failures in a row, only the first is logged. */
        void run() {
            boolean more = false;
            try {
                more = round.getAsBoolean();
                failedBefore = false;
            } catch (RuntimeException | Error e) {
                if (!failedBefore && !threads.isShutdown()) {
                    LOG.warn("Background work for {} failed and will be tried again: {}", name, Failures.outline(e));
                }
                failedBefore = true;
            }
            started.set(false);
            if (more) {
                start();
            }
        }
    }
}
