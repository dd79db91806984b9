package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.internal.store.Tables;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;

/** Runs one scope's work in the application's transaction, which the record of its success shares. */
public interface Transactions {
    /**
     * Begins a transaction, runs the body, and commits unless that throws. In front of the commit come, in this order: the
     * application's own callbacks, JPA's writes, {@link Observer#beforeLastWrite}, and {@link Open#endWith the last write}.
     */
    <T> T run(@Nullable String tenant, Body<T> body) throws Throwable;

    /**
     * Finds out, in front of a claim, what work that connects only after its outside call would find too late.
     *
     * @throws TenantAway if the tenant's connections lead to another database
     * @throws EnteredTenant.Refused if the application does not take the tenant
     */
    void tryTenant(@Nullable String tenant);

    /** Tells whether this thread is in any transaction on the inbox's database. */
    boolean isOpenOnThisThread();

    interface Body<T> {
        T run(Open transaction) throws Throwable;
    }

    /** The transaction while it runs. */
    interface Open {
        Tables tables();

        /** Leaves a write to the very end. One statement for one row can save a round trip there by going with the commit. */
        void endWith(boolean oneRow, Consumer<Tables> write);

        /** For work that has no claim in this transaction: it then fails if the database has begun it anew meanwhile. */
        void noticeRestarts();

        /** Has something written in front of each commit that the work makes by itself, as far as its connection shows one. */
        void beforeOwnCommit(Runnable write);

        void observe(Observer observer);

        /** Returns what ends the watch, and tells whether anything was done meanwhile that a rollback would take back. */
        BooleanSupplier watchWrites();

        /** Tells whether a write on this thread belongs to it, whatever other transactions have begun since. */
        boolean isCurrent();

        /** Returns the tables in a transaction that the work has begun beside this one, unless that is over. */
        Optional<Tables> inner();

        /** Ends it from another thread. */
        void abort();
    }

    /** A callback of the library's. It hears of all savepoints, and does not keep the last write from going with the commit. */
    interface Observer extends TransactionSynchronization {
        /** Takes whether the application has after-commit hooks that a crash would lose. */
        default void beforeLastWrite(boolean hasHooks) {}
    }
}
