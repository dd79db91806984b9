package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps this instance's committed claims alive while they run, and writes their ends when the database is back. */
public final class LeaseKeeper {
    private static final Logger LOG = LoggerFactory.getLogger(LeaseKeeper.class);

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
        for (Lease lease : held) {
            if (lease.interruptIfExpired()) {
                scope.outage().noteInterrupt();
                LOG.warn(
                        "Scope {}: the work at key {} is interrupted, because its lease has run out",
                        scope.name(),
                        lease.claims.get(0).hash());
            }
        }
    }

    /** Returns how long one outside call may take. */
    Duration longestCall() {
        RecordSource source = scope.source();
        return Collections.max(List.of(
                scope.lease().multipliedBy(10), source == null ? RecordSource.USUAL_PATIENCE : source.patience()));
    }

    public boolean hasHungWork() {
        return !held.isEmpty() && hung().findAny().isPresent();
    }

    public void giveUpOnHungWork() {
        hung().forEach(lease -> lease.giveUp.run());
    }

    private Stream<Lease> hung() {
        Duration longest = longestCall();
        return held.stream().filter(lease -> lease.hangsFor(longest));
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
        claims.forEach(claim -> recordLater(claim.hash(), () -> withdraw(claim, error)));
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
