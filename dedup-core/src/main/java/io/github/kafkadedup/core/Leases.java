package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Keeps this instance's committed claims alive while they run, and gives back those that never had an effect. */
final class Leases {
    private final ScopeContext scope;
    private final Set<Held> held = ConcurrentHashMap.newKeySet();
    private final Queue<Withdrawal> withdrawals = new ConcurrentLinkedQueue<>();

    private record Withdrawal(Claim claim, long owner, String error) {}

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
            scope.database()
                    .inTransaction(
                            session -> slow.forEach(claim -> session.inbox().signOfLife(claim, scope.lease())));
        }
        finishWithdrawals();
    }

    /** Records FAILED now or, if the database is away, as soon as it is back: the lease would turn it into a doubt. */
    void withdraw(List<Claim> claims, long owner, String error) {
        claims.forEach(claim -> withdrawals.add(new Withdrawal(claim, owner, error)));
        try {
            finishWithdrawals();
        } catch (InboxException e) {
            scope.stats().databaseAway(e);
        }
    }

    void finishWithdrawals() {
        for (Withdrawal due : withdrawals.toArray(Withdrawal[]::new)) {
            scope.database().inTransaction(session -> session.inbox().withdraw(due.claim(), due.owner(), due.error()));
            withdrawals.remove(due);
        }
    }
}
