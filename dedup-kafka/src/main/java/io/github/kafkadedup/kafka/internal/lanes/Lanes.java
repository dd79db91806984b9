package io.github.kafkadedup.kafka.internal.lanes;

import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.Threads;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The threads that run one scope's records side by side. They start as there is work, and end when they have had none for a
 * while. When something is in every record's way, only one record at a time finds out whether it still is.
 */
public final class Lanes {
    private static final Logger LOG = LoggerFactory.getLogger(Lanes.class);
    private static final long IDLE_LIFE = Duration.ofSeconds(30).toNanos();
    /** A probe that hangs must not be the last. */
    private static final Duration BETWEEN_PROBES = Duration.ofSeconds(1);

    private final Engine engine;
    private int most;
    private final ThreadFactory threads;

    private final KeyQueues queues;
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition work = lock.newCondition();
    private final Condition ended = lock.newCondition();
    private final Set<LaneTask> running = new HashSet<>();
    private int lanes;
    private int lent;
    private int borrowers;
    private boolean calling;
    private boolean probing;
    private long nextProbe;
    private boolean closed;

    public Lanes(Engine engine) {
        this(engine, Threads.daemons("dedup-" + engine.action().name() + "-"));
    }

    Lanes(Engine engine, ThreadFactory threads) {
        this.engine = engine;
        this.most = engine.parallelism();
        this.threads = threads;
        this.queues = new KeyQueues(engine);
    }

    /** Takes records in the order of their arrival. */
    public void add(List<? extends LaneTask> tasks) {
        change(() -> tasks.forEach(queues::add));
    }

    /** Returns how many records could start now, if lanes were free. */
    public int ready() {
        lock.lock();
        try {
            return queues.ready();
        } finally {
            lock.unlock();
        }
    }

    public void setPaused(PartitionBacklog backlog, boolean paused) {
        if (backlog.isPaused() != paused) {
            change(() -> {
                backlog.setPaused(paused);
                queues.resumePaused();
            });
        }
    }

    /** Starts none of these partitions' records any more, and waits that long for those that are running. */
    public void drop(Collection<PartitionBacklog> backlogs, Duration patience) {
        change(() -> {
            backlogs.forEach(PartitionBacklog::drop);
            queues.removeDropped();
        });
        lock.lock();
        try {
            await(() -> running.stream().noneMatch(task -> backlogs.contains(task.backlog())), patience);
        } finally {
            lock.unlock();
        }
    }

    /** Takes the place of one lane for a case's run, ahead of waiting records. Returns what gives it back, or null. */
    public @Nullable Runnable lend(Duration patience) {
        AtomicBoolean got = new AtomicBoolean();
        change(() -> {
            borrowers++;
            got.set(await(() -> running.size() + lent < most, patience));
            borrowers--;
            lent += got.get() ? 1 : 0;
        });
        return !got.get()
                ? null
                : () -> change(() -> {
                    lent -= got.getAndSet(false) ? 1 : 0;
                    ended.signalAll();
                });
    }

    public void close() {
        change(() -> {
            closed = true;
            work.signalAll();
        });
    }

    private boolean await(BooleanSupplier condition, Duration patience) {
        try {
            for (long left = patience.toNanos(); left > 0 && !condition.getAsBoolean(); ) {
                left = ended.awaitNanos(left);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        return condition.getAsBoolean();
    }

    private void change(Runnable change) {
        lock.lock();
        try {
            change.run();
            callLane();
        } finally {
            unlock();
        }
    }

    private void unlock() {
        List<SharedLook> unused = queues.takeUnused();
        lock.unlock();
        unused.forEach(SharedLook::release);
    }

    private boolean mayStart() {
        return !closed
                && queues.ready() > 0
                && running.size() + lent + borrowers < most
                && (!probing || System.nanoTime() - nextProbe >= 0);
    }

    /** Calls one lane, which calls the next if there is more to do. So quick work keeps few threads busy. */
    private void callLane() {
        if (calling || !mayStart()) {
            return;
        }
        if (lock.hasWaiters(work)) {
            work.signal();
            calling = true;
        } else if (lanes < most) {
            calling = Threads.tryToStart(threads.newThread(this::runLane)::start);
            if (calling) {
                lanes++;
            } else {
                makeDoWithFewer();
            }
        }
    }

    /** A quarter of the lanes end, since the rest of the application needs threads too. */
    private void makeDoWithFewer() {
        int fewer = Math.max(1, lanes * 3 / 4);
        if (fewer < most) {
            LOG.warn(
                    "Scope {} runs {} records at once instead of {}, because the process may start no more threads",
                    engine.action().name(),
                    fewer,
                    most);
        }
        most = fewer;
        after(BETWEEN_PROBES, () -> {});
    }

    private void runLane() {
        lock.lock();
        try {
            calling = false;
            for (KeyQueues.Turn turn = take(); turn != null; turn = take()) {
                SharedLook next = probing ? null : queues.nextLook();
                unlock();
                LaneTask.End end = run(turn, next);
                lock.lock();
                if (!running.contains(turn.task())) {
                    return;
                }
                finish(turn, end);
            }
            // The process may have threads to spare again by the time that more records come.
            most = --lanes == 0 ? engine.parallelism() : most;
            callLane();
        } finally {
            unlock();
        }
    }

    private KeyQueues.@Nullable Turn take() {
        for (long idle = IDLE_LIFE; ; ) {
            if (lanes > most) {
                return null;
            }
            KeyQueues.Turn turn = mayStart() ? queues.take() : null;
            if (turn != null) {
                running.add(turn.task());
                if (probing) {
                    probeIn(BETWEEN_PROBES);
                }
                callLane();
                return turn;
            }
            if (closed || idle <= 0) {
                return null;
            }
            idle = rest(idle);
        }
    }

    /** Returns what is left of that time. */
    @SuppressWarnings("WaitNotInLoop") // The loop is its caller's.
    private long rest(long nanos) {
        if (queues.hasUnused()) {
            unlock();
            lock.lock();
            return nanos;
        }
        try {
            return work.awaitNanos(nanos);
        } catch (InterruptedException leftOverFromARecord) {
            return nanos;
        } finally {
            calling = false;
        }
    }

    /** Only this lane waits for the next look. Later, all would. */
    private LaneTask.End run(KeyQueues.Turn turn, @Nullable SharedLook next) {
        try {
            if (next != null) {
                next.readAndRelease();
            }
            return turn.task().run(turn.look().get(), () -> abandon(turn));
        } catch (RuntimeException | Error e) {
            LOG.warn(
                    "Scope {}: a record could not be worked on, and will be tried again: {}",
                    engine.action().name(),
                    Failures.outline(e));
            return new LaneTask.End(LaneTask.Kind.ALL_WAIT, BETWEEN_PROBES);
        } finally {
            // A listener may have left it set, and it would fail the next record.
            Thread.interrupted();
        }
    }

    /** The record has a case by now. Its thread no longer counts as a lane, and ends if it ever returns. */
    private void abandon(KeyQueues.Turn turn) {
        change(() -> {
            if (running.contains(turn.task())) {
                lanes--;
                finish(turn, LaneTask.End.DISPOSED_OF);
            }
        });
    }

    private void finish(KeyQueues.Turn turn, LaneTask.End end) {
        running.remove(turn.task());
        ended.signalAll();
        boolean waits = queues.end(turn, end);
        boolean allWait = end.kind() == LaneTask.Kind.ALL_WAIT;
        probing = allWait || engine.outage().phase() != Outage.Phase.NONE;
        if (probing) {
            probeIn(allWait ? end.pause() : Duration.ZERO);
        }
        if (waits && allWait) {
            queues.makeReady(turn.key());
        } else if (waits) {
            after(end.pause(), () -> queues.makeReady(turn.key()));
        }
    }

    private void probeIn(Duration time) {
        nextProbe = System.nanoTime() + time.toNanos();
        after(time, () -> {});
    }

    private void after(Duration time, Runnable change) {
        CompletableFuture.delayedExecutor(time.toNanos(), TimeUnit.NANOSECONDS, Runnable::run)
                .execute(() -> change(change));
    }
}
