package io.github.kafkadedup.core.spi.threads;

import io.github.kafkadedup.core.spi.failure.Failures;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** All timers and background threads of one deduplicator. It has threads only for what it has been given. */
public final class Scheduler implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Scheduler.class);

    /** Each kind of job has threads of its own, so that a slow purge cannot starve a lease. */
    public enum Pool {
        LEASES(1),
        /** Its jobs never wait for the database. */
        INTERRUPTS(1),
        SCAN(1),
        SWEEPS(3),
        PUBLISHING(1),
        LOSSES(1),
        PURGE(1);

        private final int threads;

        Pool(int threads) {
            this.threads = threads;
        }
    }

    private final Map<Pool, ScheduledThreadPoolExecutor> pools = new ConcurrentHashMap<>();
    private final ScheduledThreadPoolExecutor timer = pool("timer", 1);
    private final ExecutorService workers = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS, new SynchronousQueue<>(), Threads.daemons("dedup-worker-"));

    public Scheduler() {
        // It outlasts the closing, as a statement or a kept connection may.
        timer.setKeepAliveTime(1, TimeUnit.SECONDS);
        timer.allowCoreThreadTimeOut(true);
    }

    private static ScheduledThreadPoolExecutor pool(String name, int threads) {
        var pool = new ScheduledThreadPoolExecutor(
                threads, Threads.daemons("dedup-" + name + "-"), new ThreadPoolExecutor.DiscardPolicy());
        pool.setRemoveOnCancelPolicy(true);
        return pool;
    }

    /** Runs the task on a thread of its own. Returns false if this is closed, or the process may have no more threads. */
    public boolean tryToRun(Runnable task) {
        try {
            return Threads.tryToStart(() -> workers.execute(task));
        } catch (RejectedExecutionException closed) {
            return false;
        }
    }

    /** Runs the task once, after that time. It may wait for others. */
    public void after(Duration time, Runnable task) {
        Runnable start = () -> {
            if (!tryToRun(task)) {
                task.run();
            }
        };
        Threads.tryToStart(() -> {
            var unused = timer.schedule(start, time.toNanos(), TimeUnit.NANOSECONDS);
        });
    }

    /** Takes one round of the job, which tells whether it has found work, so that another follows at once. */
    public Job job(Pool pool, String name, BooleanSupplier round) {
        var threads = pools.computeIfAbsent(pool, kind -> pool(kind.name().toLowerCase(Locale.ROOT), kind.threads));
        return new Job(threads, threads, name, round);
    }

    /** Returns a job that has a thread only while it runs, and waits for no other. It suits one of many databases, any of which may hang. */
    public Job jobApart(String name, BooleanSupplier round) {
        return new Job(workers, timer, name, round);
    }

    /** Returns the round of a job that has only one. */
    public static BooleanSupplier once(Runnable task) {
        return () -> {
            task.run();
            return false;
        };
    }

    @Override
    public void close() {
        pools.values().forEach(ExecutorService::shutdownNow);
        workers.shutdownNow();
    }

    /** Background work that never runs beside itself. */
    public static final class Job {
        private final ExecutorService threads;
        private final ScheduledExecutorService timer;
        private final AtomicReference<@Nullable Future<?>> repetition = new AtomicReference<>();
        private final String name;
        private final BooleanSupplier round;
        private final AtomicBoolean started = new AtomicBoolean();
        private final FailureStreak failures = new FailureStreak();

        private Job(ExecutorService threads, ScheduledExecutorService timer, String name, BooleanSupplier round) {
            this.timer = timer;
            this.threads = threads;
            this.name = name;
            this.round = round;
        }

        /** Does nothing while it is running. */
        public void start() {
            try {
                if (!started.getAndSet(true) && !Threads.tryToStart(() -> threads.execute(this::run))) {
                    started.set(false);
                }
            } catch (RejectedExecutionException closed) {
                stop();
            }
        }

        public boolean isRunning() {
            return started.get();
        }

        /** Starts it again and again, until it is stopped. */
        public void every(Duration pause) {
            replace(timer.scheduleWithFixedDelay(this::start, pause.toNanos(), pause.toNanos(), TimeUnit.NANOSECONDS));
        }

        public void stop() {
            replace(null);
        }

        private void replace(@Nullable Future<?> next) {
            Optional.ofNullable(repetition.getAndSet(next)).ifPresent(old -> old.cancel(false));
        }

        private void run() {
            boolean more = false;
            try {
                more = round.getAsBoolean();
                failures.ends();
            } catch (RuntimeException | Error e) {
                if (failures.begins(Failures.outline(e)) && !threads.isShutdown()) {
                    LOG.warn("Background work for {} failed and will be tried again: {}", name, failures.last());
                }
            }
            started.set(false);
            if (more) {
                start();
            }
        }
    }
}
