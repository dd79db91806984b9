package io.github.kafkadedup.core.internal.runtime;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.outbox.Outbox;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.store.Rehearsal;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.internal.transaction.SpringTransactions;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * All that belongs to one database: its tables, shared commits and watchdog in the store, its transactions, and its outbox.
 *
 * @param spareConnections what cases may take beyond their listeners' concurrency: half of the pool
 */
public record Inbox(Store store, SpringTransactions transactions, Outbox outbox, Semaphore spareConnections) {
    public static Inbox of(
            Database database,
            DataAccess access,
            @Nullable String application,
            Scheduler scheduler,
            SteadyClock clock) {
        Store store = new Store(database, clock);
        return new Inbox(
                store,
                new SpringTransactions(database, access, scheduler),
                new Outbox(store, application, scheduler),
                new Semaphore(Math.min(64, database.pool().size() / 2)));
    }

    public Database database() {
        return store.database();
    }

    /** Checks the tables, or makes them, and tries the statements. */
    void prepare(DedupSettings.InitializeSchema when) {
        boolean mayChange = when == DedupSettings.InitializeSchema.ALWAYS
                || (when == DedupSettings.InitializeSchema.EMBEDDED
                        && database().product().equals("H2"));
        StartUpChecks.requireStatementsAccepted(() -> {
            new Migration(database()).prepareAtStartUp(mayChange);
            Rehearsal.run(store);
        });
    }

    SendingTransaction transactionOf(Action action, boolean storesSends) {
        return new SendingTransaction(transactions.of(action), outbox, action.name(), storesSends);
    }
}
