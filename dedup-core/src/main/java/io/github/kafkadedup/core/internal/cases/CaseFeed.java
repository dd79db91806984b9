package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.DeliveryGate;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Lanes;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.util.Deque;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives a scope's due cases to its lanes. Of one Kafka key, only the case whose turn it is runs. */
public final class CaseFeed implements Lanes.Feed {
    private static final Logger LOG = LoggerFactory.getLogger(CaseFeed.class);
    private static final int AT_A_TIME = 50;

    private final ScopeSettings scope;
    private final Tables tables;
    private final DeliveryGate gate;
    private final CaseWorker worker;
    private final Semaphore spareConnections;
    private final Deque<StoredCase> due = new ConcurrentLinkedDeque<>();
    private final Map<Long, Running> running = new ConcurrentHashMap<>();

    // Cases that could not be handled, and would otherwise be read again at once.
    private final Set<Long> leftAlone = ConcurrentHashMap.newKeySet();
    private final FailureStreak failures = new FailureStreak();
    private final AtomicInteger lanes = new AtomicInteger();
    private volatile boolean moreMayBeDue;

    private record Running(StoredCase stored, TimeLimit limit, Runnable abandon) {}

    /** The semaphore bounds, over all scopes, the lanes beyond their listeners' own concurrency. */
    public CaseFeed(
            ScopeSettings scope, Tables tables, DeliveryGate gate, CaseWorker worker, Semaphore spareConnections) {
        this.scope = scope;
        this.tables = tables;
        this.gate = gate;
        this.worker = worker;
        this.spareConnections = spareConnections;
    }

    public boolean isRunning() {
        return !running.isEmpty();
    }

    /** Called when cases are due. */
    public void noteDue() {
        leftAlone.clear();

        moreMayBeDue = true;
    }

    @Override
    public boolean isReady() {
        return (moreMayBeDue || !due.isEmpty())
                && gate.takesWork()
                && scope.recordSource().isReady()
                && hasRoom();
    }

    /**
     * Cases that hang must leave a lane to live records that share them, and most to other databases. Other listeners get more lanes than they have threads,
     * since a replay costs more than a live run.
     */
    private boolean hasRoom() {
        RecordSource source = scope.recordSource();
        return source.parallelism() > 1
                ? lanes.get() < Math.max(1, scope.hasTenants() ? scope.parallelism() / 4 : scope.parallelism() - 1)
                : !borrows() || (lanes.get() < 2 * source.concurrency() + 2 && spareConnections.availablePermits() > 0);
    }

    private boolean borrows() {
        return lanes.get() >= scope.recordSource().concurrency();
    }

    @Override
    public synchronized @Nullable Runnable next(Runnable abandon) {
        if (!isReady()) {
            return null;
        }
        if (due.isEmpty()) {
            readDue();
        }
        boolean borrows = borrows();
        if (due.isEmpty() || (borrows && !spareConnections.tryAcquire())) {
            return null;
        }
        lanes.incrementAndGet();
        Runnable leave = () -> {
            lanes.decrementAndGet();
            spareConnections.release(borrows ? 1 : 0);
            moreMayBeDue = true;
        };
        StoredCase stored = due.remove();
        Running turn = new Running(stored, new TimeLimit(worker.timeFor(stored)), () -> {
            leave.run();
            abandon.run();
        });
        running.put(stored.id(), turn);
        return () -> handle(turn, leave);
    }

    private void readDue() {
        moreMayBeDue = false;

        try {
            tables.caseQueries().due(scope.name(), AT_A_TIME + running.size()).stream()
                    .filter(stored -> !running.containsKey(stored.id()) && !leftAlone.contains(stored.id()))
                    .forEach(due::add);
        } catch (RuntimeException e) {
            report(e);
        }
    }

    private void handle(Running turn, Runnable leave) {
        StoredCase stored = turn.stored();
        boolean handled = false;
        try (TimeLimit limit = turn.limit()) {
            handled = worker.handle(stored);
            failures.ends();
        } catch (LostRace e) {
            LOG.debug("Somebody else has changed case {}", stored.id());
            handled = true;
        } catch (RuntimeException | Error e) {
            report(e);
        }
        // Not while another lane is reading: it may have seen this case as due, and would now find it free.
        synchronized (this) {
            if (!handled) {
                leftAlone.add(stored.id());
            }
            if (!turn.limit().isExceeded()) {
                running.remove(stored.id(), turn);
                leave.run();
            }
        }
    }

    private void report(Throwable failure) {
        String why = Failures.outline(failure);
        if (failures.begins(why) && gate.takesWork()) {
            LOG.warn("Scope {}: a case could not be worked on, and will be tried again: {}", scope.name(), why);
        }
    }

    /** Gives up on the lanes that hang, so that others can take their places. It never waits itself. */
    public void enforceTimeLimits(Scheduler scheduler) {
        for (Running late : running.values()) {
            if (late.limit().isDue()) {
                scheduler.tryToRun(() -> giveUpOn(late));
            }
        }
    }

    private void giveUpOn(Running late) {
        if (late.limit().enforce()) {
            late.abandon().run();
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
