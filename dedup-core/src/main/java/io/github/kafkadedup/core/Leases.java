package io.github.kafkadedup.core;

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
final class Leases {
    private final ScopeContext scope;
    private final Set<Lease> held = ConcurrentHashMap.newKeySet();
    private final Queue<Debt> debts = new ConcurrentLinkedQueue<>();

    /** The end of an attempt that could not be written at once. Paying tells whether it now is. */
    private record Debt(UUID key, BooleanSupplier pay) {}

    Leases(ScopeContext scope) {
        this.scope = scope;
    }

    void keepAlive(Lease lease) {
        held.add(lease);
    }

    void release(Lease lease) {
        held.remove(lease);
    }

    Duration checkInterval() {
        return scope.lease().dividedBy(30);
    }

    /** Runs on a thread that never waits for the database, whose absence is the usual cause. */
    void interruptExpired() {
        held.forEach(Lease::interruptIfExpired);
    }

    Duration beatInterval() {
        return scope.lease().dividedBy(5);
    }

    /** Writes a sign of life for each slow attempt. Quick ones never cost a statement. */
    void beat() {
        long now = System.nanoTime();
        List<Lease> slow = held.stream()
                .filter(lease -> now - lease.since >= beatInterval().toNanos())
                .toList();
        if (!slow.isEmpty()) {
            List<Claim> claims =
                    slow.stream().flatMap(lease -> lease.claims.stream()).toList();
            scope.database().inTransaction(session -> session.inbox().signsOfLife(claims, scope.lease()));
            slow.forEach(lease -> lease.extendFrom(now));
        }
    }

    /** Records FAILED now or, if the database is away, as soon as it is back: the lease would turn it into a doubt. */
    void withdraw(List<Claim> claims, long owner, String error) {
        claims.forEach(claim -> owe(claim, () -> withdraw(claim, owner, error)));
        try {
            Set<UUID> keys = claims.stream().map(Claim::hash).collect(Collectors.toSet());
            payDebts(keys::contains);
        } catch (InboxException e) {
            scope.stats().databaseAway(e);
        }
    }

    private boolean withdraw(Claim claim, long owner, String error) {
        try {
            scope.database().inTransaction(patient -> {
                Session session = patient.waitingAtMost(2);
                // An earlier attempt has turned out to have gone on, so a person must decide before another may run.
                if (session.inbox().withdraw(claim, owner, error)
                        && session.caseQueries().lockOpen(claim.hash()).stream()
                                .anyMatch(open -> open.view().contested())) {
                    session.inbox().move(claim.hash(), claim.attempt, State.FAILED, State.UNKNOWN, null, error);
                }
            });
            return true;
        } catch (InboxException e) {
            if (Failures.isContention(e)) {
                return false;
            }
            throw e;
        }
    }

    void owe(Claim claim, BooleanSupplier pay) {
        debts.add(new Debt(claim.hash(), pay));
    }

    void payDebts(Predicate<UUID> keys) {
        for (Debt debt : debts.isEmpty() ? List.<Debt>of() : List.copyOf(debts)) {
            if (keys.test(debt.key()) && debt.pay().getAsBoolean()) {
                debts.remove(debt);
            }
        }
    }
}
