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
    private final Set<Held> held = ConcurrentHashMap.newKeySet();
    private final Queue<Debt> debts = new ConcurrentLinkedQueue<>();

    /** The end of an attempt that could not be written at once. Paying tells whether it now is. */
    private record Debt(UUID key, BooleanSupplier pay) {}

    /** Claims that are running. */
    final class Held implements AutoCloseable {
        private final List<Claim> claims;
        private final long since = System.nanoTime();

        private Held(List<Claim> claims) {
            this.claims = claims;
        }

        @Override
        public void close() {
            held.remove(this);
        }
    }

    Leases(ScopeContext scope) {
        this.scope = scope;
    }

    Held keepAlive(List<Claim> claims) {
        Held running = new Held(claims);
        held.add(running);
        return running;
    }

    Duration beatInterval() {
        return scope.lease().dividedBy(5);
    }

    /** Writes a sign of life for each slow attempt. Quick ones never cost a statement. */
    void beat() {
        long slowSince = System.nanoTime() - beatInterval().toNanos();
        List<Claim> slow = held.stream()
                .filter(running -> running.since - slowSince <= 0)
                .flatMap(running -> running.claims.stream())
                .toList();
        if (!slow.isEmpty()) {
            scope.database().inTransaction(session -> session.inbox().signsOfLife(slow, scope.lease()));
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
