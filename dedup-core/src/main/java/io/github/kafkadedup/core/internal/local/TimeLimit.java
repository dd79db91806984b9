package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * The time that this thread has for one case. An interrupt does not end a call on a plain socket, so when the time is
 * over, another thread also takes back all that this one holds.
 */
public final class TimeLimit implements AutoCloseable {
    private static final ThreadLocal<@Nullable TimeLimit> CURRENT = new ThreadLocal<>();
    private static final Held NOTHING = () -> {};

    private final Thread thread = Thread.currentThread();
    private final Moment deadline;
    private final Deque<Runnable> takeBack = new ArrayDeque<>();
    private boolean over;
    private boolean exceeded;

    /** Something that is taken back if the time runs out before this is closed. */
    public interface Held extends AutoCloseable {
        @Override
        void close();
    }

    public TimeLimit(Duration time) {
        deadline = Moment.in(time);
        CURRENT.set(this);
    }

    /** Does nothing on a thread without a limit. */
    public static Held hold(Runnable takeBack) {
        TimeLimit limit = CURRENT.get();
        return limit == null ? NOTHING : limit.add(takeBack);
    }

    /** Runs the action exactly once: when the time runs out, or when this is closed. */
    public static Held releasing(Runnable release) {
        AtomicBoolean released = new AtomicBoolean();
        Runnable once = () -> {
            if (!released.getAndSet(true)) {
                release.run();
            }
        };
        try {
            Held held = hold(once);
            return () -> {
                held.close();
                once.run();
            };
        } catch (IllegalStateException timeIsOver) {
            once.run();
            throw timeIsOver;
        }
    }

    private synchronized Held add(Runnable action) {
        Assert.state(!exceeded, "The time for this case is over");
        takeBack.push(action);
        return () -> remove(action);
    }

    private synchronized void remove(Runnable action) {
        takeBack.remove(action);
        if (exceeded) {
            // The interrupt was for the application's code. A doubt must still be recorded.
            Thread.interrupted();
        }
    }

    public static boolean isExceededHere() {
        TimeLimit limit = CURRENT.get();
        return limit != null && limit.isExceeded();
    }

    public synchronized boolean isExceeded() {
        return exceeded;
    }

    public boolean isDue() {
        return deadline.hasCome();
    }

    /** The transaction goes first, so work that swallows the interrupt cannot commit a part. False if it is too late. */
    public synchronized boolean enforce() {
        if (over) {
            return false;
        }
        over = true;
        exceeded = true;
        takeBack.forEach(Runnable::run);
        thread.interrupt();
        return true;
    }

    @Override
    public synchronized void close() {
        over = true;
        CURRENT.remove();
    }
}
