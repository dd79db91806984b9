package io.github.kafkadedup.kafka.internal.lanes;

import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Outage;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives one scope's live records to its lanes, each key's in order. When something is in every record's way, only one record
 * at a time finds out whether it still is.
 */
public final class RecordFeed implements Lanes.Feed {
    private static final Logger LOG = LoggerFactory.getLogger(RecordFeed.class);

    /** A probe that hangs must not be the last. */
    private static final Duration BETWEEN_PROBES = Duration.ofSeconds(1);

    private final Engine engine;
    private final Scheduler scheduler;
    private final KeyQueues queues;
    private final Set<LaneTask> running = new HashSet<>();
    private @Nullable Moment nextProbe;
    private volatile boolean ready;

    public RecordFeed(Engine engine, Scheduler scheduler) {
        this.engine = engine;
        this.scheduler = scheduler;
        UUID lockOwner = UUID.randomUUID();
        this.queues = new KeyQueues(operations -> engine.lookAheadOfLanes(operations, lockOwner));
    }

    /** Takes records in the order of their arrival. */
    public void add(List<? extends LaneTask> tasks) {
        changeAndCall(() -> tasks.forEach(queues::add));
    }

    /** Returns how many records could start now, if lanes were free. */
    public synchronized int waiting() {
        return queues.ready();
    }

    public void setPaused(PartitionBacklog backlog, boolean paused) {
        if (backlog.isPaused() != paused) {
            changeAndCall(() -> {
                backlog.setPaused(paused);
                queues.resumePaused();
            });
        }
    }

    /** Starts none of these partitions' records any more, and waits that long for those that are running. */
    public void drop(Collection<PartitionBacklog> backlogs, Duration patience) {
        changeAndCall(() -> {
            backlogs.forEach(PartitionBacklog::drop);
            queues.removeDropped();
        });
        Moment end = Moment.in(patience);
        synchronized (this) {
            try {
                while (!end.hasCome() && running.stream().anyMatch(task -> backlogs.contains(task.backlog()))) {
                    TimeUnit.NANOSECONDS.timedWait(this, end.left().toNanos());
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Override
    public boolean isReady() {
        return ready;
    }

    @Override
    public @Nullable Runnable next(Runnable abandon) {
        KeyQueues.Turn turn = change(this::take);
        return turn == null ? null : () -> finish(turn, run(turn, abandon));
    }

    private KeyQueues.@Nullable Turn take() {
        KeyQueues.Turn turn = ready ? queues.take() : null;
        if (turn != null) {
            running.add(turn.task());
            if (nextProbe != null) {
                probeIn(BETWEEN_PROBES);
            }
        }
        return turn;
    }

    private LaneTask.End run(KeyQueues.Turn turn, Runnable abandon) {
        try {
            return turn.task().run(turn.look().get(), () -> {
                // The record has a case by now.
                finish(turn, LaneTask.End.DISPOSED_OF);
                abandon.run();
            });
        } catch (RuntimeException | Error e) {
            LOG.warn(
                    "Scope {}: a record could not be worked on, and will be tried again: {}",
                    engine.action().name(),
                    Failures.outline(e));
            return new LaneTask.End(LaneTask.Kind.ALL_WAIT, BETWEEN_PROBES);
        }
    }

    /** Does nothing for a record that has been abandoned meanwhile. */
    private void finish(KeyQueues.Turn turn, LaneTask.End end) {
        change(() -> {
            if (!running.remove(turn.task())) {
                return false;
            }
            notifyAll();
            boolean waits = queues.end(turn, end);
            boolean allWait = end.kind() == LaneTask.Kind.ALL_WAIT;
            nextProbe = null;
            if (allWait || engine.outage().phase() != Outage.Phase.NONE) {
                probeIn(allWait ? end.pause() : Duration.ZERO);
            }
            if (waits && allWait) {
                queues.makeReady(turn.key());
            } else if (waits) {
                scheduler.after(end.pause(), () -> changeAndCall(() -> queues.makeReady(turn.key())));
            }
            return true;
        });
    }

    private void probeIn(Duration time) {
        nextProbe = Moment.in(time);
        if (!time.isZero()) {
            scheduler.after(time, () -> changeAndCall(() -> {}));
        }
    }

    private void changeAndCall(Runnable change) {
        change(() -> {
            change.run();
            return true;
        });
        engine.lanes().call();
    }

    /** Releasing a look may wait for Redis, so that comes outside the lock. */
    private <T extends @Nullable Object> T change(Supplier<T> change) {
        T result;
        List<SharedLook> unused;
        synchronized (this) {
            result = change.get();
            ready = queues.ready() > 0 && (nextProbe == null || nextProbe.hasCome());
            unused = queues.takeUnused();
        }
        unused.forEach(SharedLook::release);
        return result;
    }
}
