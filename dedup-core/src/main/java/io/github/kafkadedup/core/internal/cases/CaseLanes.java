package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.recovery.TimeLimit;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Threads;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a scope's due cases side by side, each lane on a thread of its own. The {@link HeldQueue} keeps each key's
 * order. A lane stays with its key unless other cases wait for one, and ends when nothing is due.
 */
public final class CaseLanes {
    private static final Logger LOG = LoggerFactory.getLogger(CaseLanes.class);
    private static final int AT_A_TIME = 50;

    private final ScopeContext scope;
    private final RecordSource source;
    private final CaseWorker worker;
    private final Executor threads;
    private final Semaphore spareConnections;
    private final Deque<StoredCase> due = new ArrayDeque<>();
    private final Map<Long, Running> running = new ConcurrentHashMap<>();
    // Cases that could not be handled, and would otherwise be read again at once.
    private final Set<Long> leftAlone = new HashSet<>();
    private final AtomicBoolean failing = new AtomicBoolean();
    private final int mostLanes;
    private int lanes;
    private int borrowed;
    private boolean othersMayWait;

    private record Running(StoredCase stored, boolean taken, TimeLimit limit) {}

    /** The semaphore bounds, over all scopes, the lanes beyond their listeners' own concurrency. */
    public CaseLanes(ScopeEngine engine, RecordSource source, Executor threads, Semaphore spareConnections) {
        this.scope = engine.scope();
        this.source = source;
        this.worker = new CaseWorker(engine, source);
        this.threads = threads;
        this.spareConnections = spareConnections;
        // Even if every lane hangs, two connections stay for live records and one for signs of life.
        this.mostLanes = scope.parallelism() > 1
                ? scope.parallelism()
                : Math.max(1, scope.store().database().pool().size() - 3);
    }

    /** Called when cases are due. */
    public synchronized void start() {
        leftAlone.clear();
        othersMayWait = true;
        addLane();
    }

    /** A replay costs more than a live run, so catching up takes more lanes than the listener has threads. */
    private void addLane() {
        int own = source.concurrency();
        if (lanes >= mostLanes) {
            return;
        }
        boolean borrows = lanes >= own;
        if (!borrows || (lanes < 2 * own + 2 && spareConnections.tryAcquire())) {
            lanes++;
            borrowed += borrows ? 1 : 0;
            if (!Threads.tryToStart(() -> threads.execute(this::runLane))) {
                endLane();
            }
        }
    }

    private synchronized void endLane() {
        lanes--;
        if (borrowed > 0) {
            borrowed--;
            spareConnections.release();
        }
    }

    private void runLane() {
        boolean replaced = false;
        try {
            for (Running next = nextDue(); next != null; ) {
                StoredCase ofSameKey = handle(next);
                replaced = next.limit().isExceeded();
                if (replaced) {
                    return;
                }
                next = ofSameKey != null ? begin(ofSameKey, true) : nextDue();
            }
        } catch (RuntimeException e) {
            report(e);
        } finally {
            if (!replaced) {
                endLane();
            }
        }
    }

    private synchronized @Nullable Running nextDue() {
        if (!mayRun()) {
            due.clear();
            return null;
        }
        if (due.isEmpty()) {
            scope.tables().caseQueries().due(scope.name(), AT_A_TIME + running.size()).stream()
                    .filter(stored -> !running.containsKey(stored.id()) && !leftAlone.contains(stored.id()))
                    .forEach(due::add);
            othersMayWait = false;
        }
        StoredCase stored = due.poll();
        if (stored == null) {
            return null;
        }
        if (!due.isEmpty()) {
            addLane();
        }
        return begin(stored, false);
    }

    private boolean mayRun() {
        return scope.takesWork() && source.isReady();
    }

    private synchronized boolean mayStayWithKey() {
        return due.isEmpty() && !othersMayWait && mayRun();
    }

    private synchronized Running begin(StoredCase stored, boolean taken) {
        if (taken) {
            // Another lane has read this case as due, before it went back to sleep and this lane took it.
            due.removeIf(other -> other.id() == stored.id());
        }
        Running begun = new Running(stored, taken, new TimeLimit(worker.timeFor(stored)));
        running.put(stored.id(), begun);
        return begun;
    }

    /** Returns the next case of the same key, if this lane has taken it. */
    private @Nullable StoredCase handle(Running turn) {
        StoredCase stored = turn.stored();
        long id = stored.id();
        boolean handled = false;
        StoredCase next = null;
        try {
            CaseWorker.End end;
            try (TimeLimit limit = turn.limit()) {
                end = turn.taken() ? worker.work(stored) : worker.handle(stored);
            }
            if (end == CaseWorker.End.CLOSED && !turn.limit().isExceeded()) {
                next = worker.passOn(stored, mayStayWithKey());
            }
            handled = end != CaseWorker.End.WAITS_FOR_PROBE;
            failing.set(false);
        } catch (LostRace e) {
            LOG.debug("Somebody else has changed case {}", id);
            handled = true;
        } catch (RuntimeException | Error e) {
            report(e);
        }
        boolean exceeded = turn.limit().isExceeded();
        synchronized (this) {
            if (!exceeded) {
                running.remove(id, turn);
            }
            if (!handled) {
                leftAlone.add(id);
            }
        }
        return next;
    }

    /** Of the failures in a row, only the first is logged. */
    private void report(Throwable failure) {
        if (!failing.getAndSet(true) && scope.takesWork()) {
            LOG.warn(
                    "Scope {}: a case could not be worked on, and will be tried again: {}",
                    scope.name(),
                    Failures.outline(failure));
        }
    }

    /** Gives up on the lanes that hang, so that others can take their places. It never waits itself. */
    public void enforceTimeLimits() {
        for (Running late : running.values()) {
            if (late.limit().isDue()) {
                threads.execute(() -> giveUpOn(late));
            }
        }
    }

    private void giveUpOn(Running late) {
        if (late.limit().enforce()) {
            endLane();
            try {
                worker.afterTimeOut(late.stored());
            } catch (RuntimeException e) {
                report(e);
            } finally {
                // Only now, or another lane would take the case before its failure is counted.
                running.remove(late.stored().id(), late);
            }
        }
    }
}
