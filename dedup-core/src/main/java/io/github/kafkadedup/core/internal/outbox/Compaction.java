package io.github.kafkadedup.core.internal.outbox;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.RetryPolicy;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the outbox small on a database that leaves deleted rows in place. */
final class Compaction {
    private static final Logger LOG = LoggerFactory.getLogger(Compaction.class);
    private static final long AFTER_BYTES = 16 << 20;
    private static final int ROW_OVERHEAD = 200;
    private static final RetryPolicy AFTER_FAILURE = RetryPolicy.waits(Duration.ofSeconds(1), Duration.ofMinutes(1));

    private final Store store;
    private long deleted;
    private int failures;
    private boolean warned;
    private long restUntil = System.nanoTime();

    Compaction(Store store) {
        this.store = store;
    }

    synchronized void afterDeleting(int rows, long bytes) {
        deleted += bytes + (long) rows * ROW_OVERHEAD;
        OutboxTable outbox = store.tables().outbox();
        if (deleted < AFTER_BYTES || System.nanoTime() - restUntil < 0 || !outbox.needsCompacting()) {
            return;
        }
        Duration rest = AFTER_FAILURE.waitAfter(1);
        try {
            if (outbox.isNearlyEmpty()) {
                store.inTransaction(tables -> tables.outbox().compact());
                deleted = 0;
                failures = 0;
            }
        } catch (InboxException e) {
            rest = AFTER_FAILURE.waitAfter(++failures);
            if (!Trouble.of(e).isBusy() && !warned) {
                warned = true;
                LOG.info(
                        "The outbox could not be compacted, which leaves its space to the database's own vacuum: {}",
                        Failures.outline(e));
            }
        }
        restUntil = System.nanoTime() + rest.toNanos();
    }
}
