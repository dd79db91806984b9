package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.ClassUtils;

/** The library's threads. Each kind of job has its own, so that a slow reconciler cannot starve a lease. */
final class Background implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Background.class);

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

    Background() {
        for (Lane lane : Lane.values()) {
            lanes.put(
                    lane,
                    new ScheduledThreadPoolExecutor(
                            lane.threads,
                            daemons("dedup-" + lane.name().toLowerCase(Locale.ROOT) + "-"),
                            new ThreadPoolExecutor.DiscardPolicy()));
        }
    }

    static ThreadFactory daemons(String prefix) {
        AtomicInteger count = new AtomicInteger();
        ClassLoader application = ClassUtils.getDefaultClassLoader();
        return task -> {
            Thread thread = new Thread(task, prefix + count.incrementAndGet());
            thread.setDaemon(true);
            thread.setContextClassLoader(application);
            return thread;
        };
    }

    /** Runs the round again and again: at once while it finds work, and otherwise after the pause. */
    void repeat(Lane lane, String scope, Duration pause, BooleanSupplier round) {
        new Job(requireNonNull(lanes.get(lane)), scope, pause, round).runIn(pause);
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

    private static final class Job implements Runnable {
        private final ScheduledExecutorService threads;
        private final String scope;
        private final Duration pause;
        private final BooleanSupplier round;
        private boolean failing;

        Job(ScheduledExecutorService threads, String scope, Duration pause, BooleanSupplier round) {
            this.threads = threads;
            this.scope = scope;
            this.pause = pause;
            this.round = round;
        }

        @Override
        public void run() {
            boolean more = false;
            try {
                more = round.getAsBoolean();
                failing = false;
            } catch (RuntimeException | Error e) {
                if (!failing && !threads.isShutdown()) {
                    LOG.warn(
                            "Scope {}: background work failed and will be tried again: {}", scope, Failures.outline(e));
                }
                failing = true;
            }
            runIn(more ? Duration.ZERO : pause);
        }

        @SuppressWarnings("FutureReturnValueIgnored") // run() lets nothing escape.
        void runIn(Duration delay) {
            threads.schedule(this, delay.toNanos(), TimeUnit.NANOSECONDS);
        }
    }
}
