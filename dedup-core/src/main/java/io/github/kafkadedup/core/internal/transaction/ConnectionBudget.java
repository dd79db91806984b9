package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.internal.jdbc.ConnectionPool;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import org.springframework.jdbc.CannotGetJdbcConnectionException;

/**
 * Bounds how many connections the work of all scopes holds at once. The rest waits here, where no time-out of the pool can
 * turn the wait into a doubt, and a connection stays free for inner transactions and other code.
 */
final class ConnectionBudget {
    private static final Duration RECENTLY = Duration.ofSeconds(10);

    private final ReentrantLock lock = new ReentrantLock();
    private final Set<Account> recent = new HashSet<>();
    private int free;
    private long arrivals;

    private record Waiter(Permit permit, long arrival, Condition granted) {}

    ConnectionBudget(ConnectionPool pool) {
        free = pool.share();
    }

    /** One scope's turns. */
    final class Account {
        private final Deque<Waiter> waiting = new ArrayDeque<>();
        private int held;
        private Moment lastUse = Moment.now();

        Permit permit() {
            return new Permit(this);
        }

        private boolean isIdle() {
            return held == 0 && waiting.isEmpty();
        }
    }

    /** One transaction's right to a connection. Any thread may close it. */
    final class Permit implements AutoCloseable {
        private final Account account;
        private volatile boolean taken;

        private Permit(Account account) {
            this.account = account;
        }

        /** Does nothing if it is taken already. */
        void take(long patienceSeconds) {
            if (taken) {
                return;
            }
            lock.lock();
            Waiter waiter = new Waiter(this, arrivals++, lock.newCondition());
            try {
                recent.add(account);
                account.waiting.add(waiter);
                grant();
                for (long left = TimeUnit.SECONDS.toNanos(patienceSeconds);
                        !taken;
                        left = waiter.granted.awaitNanos(left)) {
                    if (left <= 0) {
                        throw new CannotGetJdbcConnectionException("Other work holds all the connections");
                    }
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new CannotGetJdbcConnectionException("The wait for a connection was interrupted");
            } finally {
                if (!taken) {
                    account.waiting.remove(waiter);
                }
                account.lastUse = Moment.now();
                lock.unlock();
            }
        }

        @Override
        public void close() {
            lock.lock();
            try {
                if (taken) {
                    taken = false;
                    account.held--;
                    account.lastUse = Moment.now();
                    free++;
                    grant();
                }
            } finally {
                lock.unlock();
            }
        }
    }

    /**
     * The scope that holds the fewest goes first. A scope of quick records is not waiting at the moment when it gives its
     * connection back, so a slow scope would take that one too. The last is therefore kept for a busy scope that has none.
     */
    private void grant() {
        recent.removeIf(account -> account.isIdle() && account.lastUse.isOlderThan(RECENTLY));
        while (free > 0) {
            Account next = recent.stream()
                    .filter(account -> !account.waiting.isEmpty())
                    .min(Comparator.comparingInt((Account account) -> account.held)
                            .thenComparingLong(
                                    account -> account.waiting.element().arrival()))
                    .orElse(null);
            if (next == null || (free == 1 && next.held > 0 && recent.stream().anyMatch(Account::isIdle))) {
                return;
            }
            Waiter waiter = next.waiting.remove();
            free--;
            next.held++;
            waiter.permit.taken = true;
            waiter.granted.signal();
        }
    }
}
