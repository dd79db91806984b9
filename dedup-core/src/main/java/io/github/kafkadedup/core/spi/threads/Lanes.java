package io.github.kafkadedup.core.spi.threads;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The threads that run one scope's records and cases side by side. A lane ends when nothing is ready, and its thread soon after.
 * A free lane goes to the feed that has the fewest.
 */
public final class Lanes {
    private static final Logger LOG = LoggerFactory.getLogger(Lanes.class);
    private static final Duration IDLE_LIFE = Duration.ofSeconds(5);
    private static final Duration WITHOUT_THREADS = Duration.ofSeconds(1);

    /** What has tasks for the lanes. It {@linkplain #call calls} one when it has become ready. */
    public interface Feed {
        /** Tells, without waiting, whether {@link #next} may have a task. */
        boolean isReady();

        /**
         * Returns a task for this thread, which throws nothing, or null.
         *
         * @param abandon for another thread to run if this one hangs. It is then no longer a lane, and ends if it ever returns
         */
        @Nullable
        Runnable next(Runnable abandon);
    }

    private record Fed(Feed feed, AtomicInteger lanes) {}

    private final String scope;
    private final int wanted;
    private final ExecutorService threads;
    private final Scheduler scheduler;
    private final List<Fed> feeds = new CopyOnWriteArrayList<>();

    private volatile int most;
    private volatile int lanes;

    private boolean oneIsComing;

    public Lanes(String scope, int most, ThreadFactory threads, Scheduler scheduler) {
        this.scope = scope;
        this.wanted = most;
        this.most = most;
        this.threads = new ThreadPoolExecutor(
                0, Integer.MAX_VALUE, IDLE_LIFE.toSeconds(), TimeUnit.SECONDS, new SynchronousQueue<>(), threads);
        this.scheduler = scheduler;
    }

    public void add(Feed feed) {
        feeds.add(new Fed(feed, new AtomicInteger()));
    }

    public void remove(Feed feed) {
        feeds.removeIf(fed -> fed.feed().equals(feed));
    }

    /** Calls one lane if a feed is ready, which calls the next if there is more to do. So quick work keeps few threads busy. */
    public void call() {
        if (neediest() != null) {
            startLane();
        }
    }

    /** Tasks that are running go on. */
    public synchronized void close() {
        threads.shutdown();
    }

    private synchronized void startLane() {
        if (oneIsComing || lanes >= most || threads.isShutdown()) {
            return;
        }
        oneIsComing = Threads.tryToStart(() -> threads.execute(this::runLane));
        if (oneIsComing) {
            lanes = lanes + 1;
            return;
        }
        // A quarter of the lanes end, since the rest of the application needs threads too.
        int fewer = Math.max(1, lanes * 3 / 4);
        if (fewer < most) {
            LOG.warn(
                    "Scope {} runs {} records at once instead of {}, because the process may start no more threads",
                    scope,
                    fewer,
                    most);
        }
        most = fewer;
        scheduler.after(WITHOUT_THREADS, this::call);
    }

    private void runLane() {
        synchronized (this) {
            oneIsComing = false;
        }
        for (Fed fed = neediest(); fed != null && lanes <= most && !threads.isShutdown(); fed = neediest()) {
            if (!serve(fed)) {
                return;
            }
        }
        endLane();
    }

    private @Nullable Fed neediest() {
        return feeds.stream()
                .filter(fed -> fed.feed().isReady())
                .min(Comparator.comparingInt(fed -> fed.lanes().get()))
                .orElse(null);
    }

    /** Returns false if this lane has been abandoned. */
    private boolean serve(Fed fed) {
        AtomicBoolean over = new AtomicBoolean();
        fed.lanes().incrementAndGet();
        Runnable abandon = () -> {
            if (!over.getAndSet(true)) {
                fed.lanes().decrementAndGet();
                endLane();
            }
        };
        try {
            Runnable task = fed.feed().next(abandon);
            if (task != null) {
                call();
                task.run();
            }
        } catch (RuntimeException | Error e) {
            abandon.run();
            throw e;
        }
        // A listener may have left it set, and it would fail the next record.
        Thread.interrupted();
        if (over.getAndSet(true)) {
            return false;
        }
        fed.lanes().decrementAndGet();
        return true;
    }

    /** A feed may have become ready just after this lane has asked it, and found no lane to call. So it is asked once more. */
    private void endLane() {
        synchronized (this) {
            lanes = lanes - 1;
            // The process may have threads to spare again by the time that more records come.
            most = lanes == 0 ? wanted : most;
        }
        call();
    }
}
