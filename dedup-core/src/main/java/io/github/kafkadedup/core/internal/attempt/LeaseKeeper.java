package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.local.DatabaseLog;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps this instance's committed claims alive while they run, and writes their ends when the database is back. */
public final class LeaseKeeper {
    private static final Logger LOG = LoggerFactory.getLogger(LeaseKeeper.class);

    private final ScopeSettings scope;
    private final Store store;
    private final DatabaseLog log;
    private final Outages outages;
    private final Doubts doubts;
    private final Witnesses witnesses;
    private final SteadyClock clock;
    private final Map<Lease, Attempt> held = new ConcurrentHashMap<>();
    private final Queue<UnrecordedOutcome> unrecorded = new ConcurrentLinkedQueue<>();

    /** The end of an attempt that could not be written at once. Writing it tells whether it now is. */
    private record UnrecordedOutcome(UUID key, BooleanSupplier write) {}

    public LeaseKeeper(
            ScopeSettings scope,
            Store store,
            DatabaseLog log,
            Outages outages,
            Doubts doubts,
            Witnesses witnesses,
            SteadyClock clock) {
        this.witnesses = witnesses;
        this.scope = scope;
        this.store = store;
        this.log = log;
        this.outages = outages;
        this.doubts = doubts;
        this.clock = clock;
    }

    Lease newLease() {
        return new Lease(scope.lease(), clock);
    }

    void keepAlive(Lease lease, Attempt attempt) {
        held.put(lease, attempt);
    }

    void release(Lease lease) {
        held.remove(lease);
    }

    public Duration checkInterval() {
        return scope.lease().dividedBy(30);
    }

    /** Runs on a thread that never waits for the database, whose absence is the usual cause. */
    public void interruptExpired() {
        held.forEach((lease, attempt) -> {
            if (lease.interruptIfExpired()) {
                outages.noteInterrupt();
                LOG.warn(
                        "Scope {}: the work at key {} is interrupted, because its lease has run out",
                        scope.name(),
                        attempt.first().hash());
            }
        });
    }

    /** Returns how long one outside call may take. */
    private Duration longestCall() {
        RecordSource source = scope.source();
        return Collections.max(List.of(
                scope.lease().multipliedBy(10), source == null ? RecordSource.USUAL_PATIENCE : source.patience()));
    }

    public boolean hasHungWork() {
        return held.keySet().stream().anyMatch(lease -> lease.hangsFor(longestCall()));
    }

    public void giveUpOnHungWork() {
        held.forEach((lease, attempt) -> {
            if (lease.hangsFor(longestCall())) {
                giveUp(lease, attempt);
            }
        });
    }

    /**
     * The attempt becomes a doubt, so that its partition can go on. Its signs of life go on too, and keep everybody from running
     * it again. A caller may wait as long as it likes, so only a record's work is stopped.
     */
    private void giveUp(Lease lease, Attempt attempt) {
        String error =
                "The work hangs: it has not returned for " + longestCall().toSeconds()
                        + " s. Nothing runs it again while its process lives, so restart that instance if it never returns";
        for (Claim claim : attempt.claims) {
            InboxRow row = store.tables().inbox().read(claim.hash());
            if (row != null && row.state() == State.PROCESSING && row.attempt() == claim.attempt()) {
                doubts.doubtOfOthers(claim.operation(), row, error);
            }
        }
        boolean ofRecord = !attempt.first().operation().isCall();
        // Under the lease's lock the work cannot end, so its connection has not gone on to another transaction.
        synchronized (lease) {
            if (!lease.noteGivenUp(ofRecord) || !ofRecord) {
                return;
            }
            attempt.abort.run();
        }
        outages.noteInterrupt();
        doubts.opener().noteLateCase();
        attempt.work.abandon();
    }

    public Duration signOfLifeInterval() {
        return scope.lease().dividedBy(5);
    }

    /** Writes a sign of life for each slow attempt. Quick ones never cost a statement. */
    public void sendSignsOfLife() {
        Moment now = clock.now();
        Map<Lease, Attempt> slow = new HashMap<>(held);
        slow.keySet().removeIf(lease -> !lease.since.isOlderThan(signOfLifeInterval()));
        if (!slow.isEmpty()) {
            List<Claim> claims =
                    slow.values().stream().flatMap(each -> each.claims.stream()).toList();
            store.leasedWrites().alone(tables -> tables.leases().addSignsOfLife(claims, scope.lease()));
            slow.keySet().forEach(lease -> lease.extendFrom(now));
        }
    }

    /** Records FAILED now or, if the database is away, as soon as it is back: the lease would turn it into a doubt. */
    void withdraw(List<Claim> claims, String error) {
        claims.forEach(claim -> recordLater(claim.hash(), () -> withdraw(claim, error)));
        try {
            Set<UUID> keys = claims.stream().map(Claim::hash).collect(Collectors.toSet());
            retryUnrecordedOutcomes(keys::contains);
        } catch (InboxException e) {
            log.away(e);
        }
    }

    private boolean withdraw(Claim claim, String error) {
        return Store.tryUnlessBusy(() -> {
            if (store.transaction(tables -> withdraw(tables.waitingAtMost(2), claim, error))) {
                witnesses.noteWritten(claim, Witness.ofAttempt(claim.attempt(), true));
            }
        });
    }

    private static boolean withdraw(Tables tables, Claim claim, String error) {
        boolean ended = tables.inbox().withdraw(claim, error);
        // An earlier attempt has turned out to have gone on, so a person must decide before another may run.
        if (ended
                && tables.caseQueries().lockOpen(claim.hash()).stream()
                        .anyMatch(open -> open.view().contested())) {
            tables.inbox().move(claim.hash(), claim.attempt(), State.FAILED, InboxTransition.CONTEST, null, error);
        }
        return ended;
    }

    void recordLater(UUID key, BooleanSupplier write) {
        unrecorded.add(new UnrecordedOutcome(key, write));
    }

    public boolean hasUnrecordedOutcomes() {
        return !unrecorded.isEmpty();
    }

    public void retryUnrecordedOutcomes(Predicate<UUID> keys) {
        unrecorded.removeIf(
                outcome -> keys.test(outcome.key()) && outcome.write().getAsBoolean());
    }
}
