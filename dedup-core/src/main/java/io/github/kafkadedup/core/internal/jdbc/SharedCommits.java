package io.github.kafkadedup.core.internal.jdbc;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/**
 * Lets threads that wait for a commit share one. One thread at a time writes, for itself and for all that have queued
 * up with a write of the same kind, and then passes the turn on. A thread that is alone waits for nothing.
 */
public final class SharedCommits {
    private static final int MOST_AT_ONCE = 500;
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(10);
    private static final Duration LONGEST_RETRIES = Duration.ofSeconds(2);
    private static final String ALONE = "alone";

    private final Deque<Write<?, ?>> waiting = new ArrayDeque<>();
    private final SteadyClock clock;
    private boolean writing;

    public SharedCommits(SteadyClock clock) {
        this.clock = clock;
    }

    private enum Stage {
        WAITING,
        HAS_TURN,
        TAKEN_ALONG,
        DONE
    }

    private static final class Write<I, R> {
        final Thread thread = Thread.currentThread();
        final Object kind;
        final I item;
        volatile Stage stage = Stage.WAITING;

        @Nullable
        R result;

        @Nullable
        Throwable failure;

        Write(Object kind, I item) {
            this.kind = kind;
            this.item = item;
        }
    }

    /**
     * Returns the item's result once it has committed.
     *
     * @param kind equal for writes whose writers do the same
     * @param writer commits all the items or none, and returns their results in order
     */
    public <I, R> R write(Object kind, I item, Function<List<I>, List<R>> writer) {
        Write<I, R> own = new Write<>(kind, item);
        // An interrupt is meant for one attempt. In the pool it would fail all that its thread writes for.
        boolean interrupted = awaitTurn(own);
        if (own.stage == Stage.HAS_TURN) {
            List<Write<I, R>> together = takeAlong(own);
            try {
                commit(together, writer);
            } finally {
                passOn(together);
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        if (own.failure != null) {
            ReflectionUtils.rethrowRuntimeException(own.failure);
        }
        return requireNonNull(own.result);
    }

    /** For a rare write that cannot wait. It goes ahead of all that are queued. */
    public <R> R writeAlone(Supplier<R> write) {
        return write(ALONE, write, unused -> List.of(write.get()));
    }

    /** Takes the thread's interrupt from it, and tells whether it had one. */
    private boolean awaitTurn(Write<?, ?> own) {
        synchronized (this) {
            if (writing && own.kind.equals(ALONE)) {
                waiting.addFirst(own);
            } else if (writing) {
                waiting.add(own);
            } else {
                writing = true;
                own.stage = Stage.HAS_TURN;
            }
        }
        boolean interrupted = Thread.interrupted();
        Moment end = clock.now().plus(LONGEST_WAIT);
        for (Stage stage = own.stage; stage == Stage.WAITING || stage == Stage.TAKEN_ALONG; stage = own.stage) {
            long left = end.left().toNanos();
            if (left == 0 && giveUp(own)) {
                break;
            }
            LockSupport.parkNanos(this, left > 0 ? left : LONGEST_WAIT.toNanos());
            interrupted |= Thread.interrupted();
        }
        return interrupted;
    }

    /** If the writer has lost its connection, it may be waiting for the one that this thread's work holds. */
    private synchronized boolean giveUp(Write<?, ?> own) {
        if (!waiting.remove(own)) {
            return false;
        }
        own.failure = notReached();
        return true;
    }

    private static InboxException notReached() {
        return new InboxException(new SQLTransientConnectionException("The writes in front do not end"));
    }

    @SuppressWarnings("unchecked")
    private synchronized <I, R> List<Write<I, R>> takeAlong(Write<I, R> own) {
        List<Write<I, R>> together = new ArrayList<>(List.of(own));
        waiting.removeIf(other -> together.size() < MOST_AT_ONCE
                && other.kind.equals(own.kind)
                && !own.kind.equals(ALONE)
                && together.add((Write<I, R>) other));
        together.forEach(write -> write.stage = Stage.TAKEN_ALONG);
        return together;
    }

    /** One write that loses a race, or meets a lock, must not fail the others. Finding it by halves would wait at each. */
    private <I, R> void commit(List<Write<I, R>> writes, Function<List<I>, List<R>> writer) {
        try {
            List<R> results =
                    writer.apply(writes.stream().map(write -> write.item).toList());
            for (int i = 0; i < writes.size(); i++) {
                writes.get(i).result = results.get(i);
            }
        } catch (RuntimeException | Error failure) {
            Trouble trouble = Trouble.of(failure);
            if (writes.size() == 1 || !trouble.isBusy()) {
                writes.forEach(write -> write.failure = failure);
                return;
            }
            int part = trouble == Trouble.LOST_RACE ? (writes.size() + 1) / 2 : 1;
            // If the lock is in the way of each, trying them all would keep signs of life waiting until their leases
            // end.
            Moment end = clock.now().plus(LONGEST_RETRIES);
            for (int from = 0; from < writes.size(); from += part) {
                List<Write<I, R>> some = writes.subList(from, Math.min(writes.size(), from + part));
                if (!end.hasCome()) {
                    commit(some, writer);
                } else {
                    some.forEach(write -> write.failure = trouble == Trouble.LOST_RACE ? notReached() : failure);
                }
            }
        }
    }

    private void passOn(List<? extends Write<?, ?>> done) {
        Write<?, ?> next;
        synchronized (this) {
            next = waiting.poll();
            writing = next != null;
        }
        if (next != null) {
            next.stage = Stage.HAS_TURN;
            LockSupport.unpark(next.thread);
        }
        for (Write<?, ?> write : done.subList(1, done.size())) {
            write.stage = Stage.DONE;
            LockSupport.unpark(write.thread);
        }
    }
}
