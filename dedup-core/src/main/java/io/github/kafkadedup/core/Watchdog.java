package io.github.kafkadedup.core;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Cancels statements that run past their time. PostgreSQL's driver can do that too, but wakes a timer thread for each
 * statement, which a claim is too short to afford. This looks four times a second, while there is anything to look at.
 */
final class Watchdog {
    private static final Logger LOG = LoggerFactory.getLogger(Watchdog.class);
    private static final ThreadFactory THREADS = Background.daemons("dedup-watchdog-");
    private static final Executor SOON = CompletableFuture.delayedExecutor(
            250, TimeUnit.MILLISECONDS, task -> THREADS.newThread(task).start());
    private static final Set<Watch> WATCHED = ConcurrentHashMap.newKeySet();
    private static final AtomicBoolean LOOKING = new AtomicBoolean();

    private Watchdog() {}

    /** One running statement. */
    static final class Watch implements AutoCloseable {
        private final Statement statement;
        private final long deadline;

        private Watch(Statement statement, int seconds) {
            this.statement = statement;
            this.deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
        }

        @Override
        public void close() {
            WATCHED.remove(this);
        }
    }

    static Watch watch(Statement statement, int seconds) {
        Watch watch = new Watch(statement, seconds);
        WATCHED.add(watch);
        lookSoon();
        return watch;
    }

    private static void lookSoon() {
        if (!LOOKING.get() && LOOKING.compareAndSet(false, true)) {
            SOON.execute(Watchdog::look);
        }
    }

    private static void look() {
        LOOKING.set(false);
        if (!WATCHED.isEmpty()) {
            lookSoon();
        }
        for (Watch watch : WATCHED) {
            try {
                // The driver cancels nothing if the statement has ended meanwhile.
                if (System.nanoTime() - watch.deadline > 0) {
                    watch.statement.cancel();
                }
            } catch (SQLException e) {
                LOG.debug("A statement could not be cancelled", e);
            }
        }
    }
}
