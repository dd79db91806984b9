package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.Tables;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Keeps this instance's committed claims alive while they run, and writes their ends when the database is back. */
public final class LeaseKeeper {
    private final ScopeContext scope;
    private final Set<Lease> held = ConcurrentHashMap.newKeySet();
    private final Queue<UnrecordedOutcome> unrecorded = new ConcurrentLinkedQueue<>();

    /** The end of an attempt that could not be written at once. Writing it tells whether it now is. */
    private record UnrecordedOutcome(UUID key, BooleanSupplier write) {}

    LeaseKeeper(ScopeContext scope) {
        this.scope = scope;
    }

    void keepAlive(Lease lease) {
        held.add(lease);
    }

    void release(Lease lease) {
        held.remove(lease);
    }

    public Duration checkInterval() {
        return scope.lease().dividedBy(30);
    }

    /** Runs on a thread that never waits for the database, whose absence is the usual cause. */
    public void interruptExpired() {
        held.forEach(Lease::interruptIfExpired);
    }

    public Duration signOfLifeInterval() {
        return scope.lease().dividedBy(5);
    }

    /** Writes a sign of life for each slow attempt. Quick ones never cost a statement. */
    public void sendSignsOfLife() {
        long now = System.nanoTime();
        List<Lease> slow = held.stream()
                .filter(lease -> now - lease.since >= signOfLifeInterval().toNanos())
                .toList();
        if (!slow.isEmpty()) {
            List<Claim> claims =
                    slow.stream().flatMap(lease -> lease.claims.stream()).toList();
            scope.store().marks().alone(tables -> tables.leases().addSignsOfLife(claims, scope.lease()));
            slow.forEach(lease -> lease.extendFrom(now));
        }
    }

    /** Records FAILED now or, if the database is away, as soon as it is back: the lease would turn it into a doubt. */
    void withdraw(List<Claim> claims, String error) {
        claims.forEach(claim -> recordLater(claim, () -> withdraw(claim, error)));
        try {
            Set<UUID> keys = claims.stream().map(Claim::hash).collect(Collectors.toSet());
            retryUnrecordedOutcomes(keys::contains);
        } catch (InboxException e) {
            scope.stats().databaseAway(e);
        }
    }

    private boolean withdraw(Claim claim, String error) {
        try {
            scope.store().inTransaction(withUsualWait -> {
                Tables tables = withUsualWait.waitingAtMost(2);
                // An earlier attempt has turned out to have gone on, so a person must decide before another may run.
                if (tables.inbox().withdraw(claim, error)
                        && tables.caseQueries().lockOpen(claim.hash()).stream()
                                .anyMatch(open -> open.view().contested())) {
                    tables.inbox()
                            .move(claim.hash(), claim.attempt, State.FAILED, InboxTransition.CONTEST, null, error);
                }
            });
            return true;
        } catch (InboxException e) {
            if (Trouble.of(e).isBusy()) {
                return false;
            }
            throw e;
        }
    }

    void recordLater(Claim claim, BooleanSupplier write) {
        unrecorded.add(new UnrecordedOutcome(claim.hash(), write));
    }

    public boolean hasUnrecordedOutcomes() {
        return !unrecorded.isEmpty();
    }

    public void retryUnrecordedOutcomes(Predicate<UUID> keys) {
        unrecorded.removeIf(
                outcome -> keys.test(outcome.key()) && outcome.write().getAsBoolean());
    }
}
