package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.tenants.Attention;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.threads.FailureStreak;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One of the tenants' databases. While it is in use, its background work runs as the main one's does. After that it is idle: it has no
 * thread and no timer, and is only visited in its turn.
 */
public final class TenantDatabase implements Attention {
    private static final Logger LOG = LoggerFactory.getLogger(TenantDatabase.class);
    private static final Duration IDLE_AFTER = Duration.ofSeconds(5);
    private static final Duration BETWEEN_OPENINGS = Duration.ofSeconds(1);
    private static final Set<Overview.Job> NO_USE =
            EnumSet.of(Overview.Job.EPOCH, Overview.Job.VERSION, Overview.Job.PURGE, Overview.Job.OPEN);

    final String name;
    final DataSource source;

    private final InboxOpener opener;
    private final Scheduler.Job visit;
    private final Map<OpenScope, ScopeInInbox> scopes = new ConcurrentHashMap<>();
    private final FailureStreak failures = new FailureStreak();
    private volatile @Nullable InboxJobs jobs;
    private volatile Moment lastUse = Moment.in(IDLE_AFTER.negated());
    private volatile Moment visitBegan = Moment.in(BETWEEN_OPENINGS.negated());
    private volatile boolean isInUse;
    private volatile boolean isSeldomVisited;
    private volatile boolean hasBacklog;
    private volatile boolean isListed = true;

    /** Takes what hears that a visit is over. */
    TenantDatabase(String name, DataSource source, InboxOpener opener, Runnable afterVisit) {
        this.name = name;
        this.source = source;
        this.opener = opener;
        visit = opener.scheduler().jobApart("database " + name, Scheduler.once(() -> {
            visitNow();
            afterVisit.run();
        }));
    }

    /** Returns null until it has been opened. */
    public @Nullable Inbox inbox() {
        InboxJobs open = jobs;
        return open == null ? null : open.inbox();
    }

    /** Returns why it cannot be used, or null. */
    public @Nullable String problem() {
        return failures.last();
    }

    /** Tells whether it may have open cases or stored sends. */
    public boolean mayHaveBacklog() {
        return isInUse || hasBacklog;
    }

    @Override
    public boolean isAway() {
        return problem() != null;
    }

    @Override
    public void noteAway(String why) {
        if (failures.begins(why)) {
            LOG.warn("The database {} cannot be used, so its tenants wait: {}", name, why);
        }
    }

    /** This writes the time and then reads the flag, and {@link #idleIfUnused} does the opposite. So one of the two sees the other. */
    @Override
    public void noteUse() {
        lastUse = Moment.now();
        if (!isInUse) {
            synchronized (this) {
                if (!isInUse && jobs != null) {
                    isInUse = true;
                    jobs.setStarted(true);
                }
            }
        }
    }

    private synchronized void idleIfUnused(InboxJobs open) {
        if (isInUse
                && lastUse.isOlderThan(IDLE_AFTER)
                && !(open.isBusy() && !isAway())
                && scopes.values().stream().allMatch(scope -> scope.gate().isEmpty())) {
            isInUse = false;
            isInUse = !lastUse.isOlderThan(IDLE_AFTER);
            open.setStarted(isInUse);
        }
    }

    boolean isInUse() {
        return isInUse;
    }

    /** Tells whether it should not wait for its turn: a scope has to be opened in it, or checked for a loss. */
    boolean needsVisit() {
        return !isAway()
                && !visit.isRunning()
                && visitBegan.isOlderThan(BETWEEN_OPENINGS)
                && (lacksAScope() || (!isInUse && scopes.values().stream().anyMatch(ScopeInInbox::needsCheck)));
    }

    private boolean lacksAScope() {
        return jobs == null || !opener.scopes().allMatch(scopes::containsKey);
    }

    /** Tells whether a visit has begun within that time, and is not over. */
    boolean isVisitedFor(Duration time) {
        return visit.isRunning() && !visitBegan.isOlderThan(time);
    }

    void visit() {
        if (!visit.isRunning()) {
            isSeldomVisited = visitBegan.isOlderThan(IDLE_AFTER);
            visitBegan = Moment.now();
            visit.start();
        }
    }

    /** Waits for the scopes to be open in it, but not if that has failed, and not longer than that since the try began. */
    void awaitOpening(Duration patience) {
        if (isAway() && visitBegan.isOlderThan(BETWEEN_OPENINGS)) {
            visit();
        }
        Moment end = Moment.in(patience.plusMillis(1));
        while (lacksAScope() && !isAway() && !end.hasCome() && (!visit.isRunning() || isVisitedFor(patience))) {
            visit();
            LockSupport.parkNanos(2_000_000);
        }
    }

    private void visitNow() {
        try {
            if (!isListed) {
                return;
            }
            InboxJobs open = jobs != null
                    ? jobs
                    : opener.open(
                            name,
                            source,
                            own -> List.of(Routine.every(InboxJobs.SCAN, Scheduler.Pool.SCAN, this::visit)));
            jobs = open;
            boolean isNew = lacksAScope();
            scopes.entrySet().removeIf(each -> each.getKey().gate().isClosedAndEmpty());
            opener.scopes()
                    .filter(scope -> isListed && !scopes.containsKey(scope))
                    .forEach(scope -> scopes.put(scope, scope.openIn(open, this)));
            opener.register(open.inbox());
            List<ScopeInInbox> unchecked = scopes.values().stream()
                    .filter(scope -> !isInUse && scope.needsCheck())
                    .toList();
            for (ScopeInInbox scope : unchecked) {
                Store.tryUnlessBusy(scope.losses()::check);
            }
            if (isInUse || isNew || !unchecked.isEmpty()) {
                open.startOwnWork();
            }
            scan(open);
        } catch (SourceAway brokerOrMainDatabase) {
            LOG.debug("The database {} is checked later: {}", name, Failures.outline(brokerOrMainDatabase));
        } catch (RuntimeException e) {
            noteAway(e instanceof IllegalStateException ? String.valueOf(e.getMessage()) : Failures.outline(e));
        } finally {
            Optional.ofNullable(jobs).ifPresent(this::idleIfUnused);
            // Each visit renews its idle time, so the pool would keep it for good. For frequent visits that costs less
            // than a new one.
            if (isSeldomVisited && !isInUse) {
                ConnectionPool.closeLastConnection(source);
            }
            if (!isListed) {
                close();
            }
        }
    }

    private void scan(InboxJobs open) {
        Set<Overview.Job> found = open.scan();
        hasBacklog = found.contains(Overview.Job.OPEN);
        if (failures.ends()) {
            LOG.info("The database {} can be used again", name);
        }
        if (isListed && (!NO_USE.containsAll(found) || (!isInUse && open.isBusy()))) {
            noteUse();
        }
    }

    /** Work that is running goes on, and keeps its signs of life. */
    void close() {
        isListed = false;
        scopes.forEach(OpenScope::close);
        Optional.ofNullable(inbox()).ifPresent(inbox -> inbox.outbox().close());
    }
}
