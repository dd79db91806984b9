package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The after-commit hooks of a scope's transactions. A row that commits with the work says that they are due, and goes when they
 * have ended. If it is left, or a hook fails, the operation gets a case.
 */
public record PendingHooks(ScopeSettings scope, Store store, LeaseKeeper leases, CaseOpener opener) {
    private static final Logger LOG = LoggerFactory.getLogger(PendingHooks.class);

    /** Takes what gives the operations of one transaction, once its work has run. */
    SendingTransaction.HookRecord of(Supplier<List<Operation>> operations) {
        return new SendingTransaction.HookRecord(
                tables -> tables.hooks().expect(scope.name(), keys(operations.get()), scope.lease()),
                failure -> end(operations.get(), failure));
    }

    private static List<UUID> keys(List<Operation> operations) {
        return operations.stream().map(Operation::hash).toList();
    }

    private void end(List<Operation> operations, @Nullable Throwable failure) {
        List<UUID> keys = keys(operations);
        try {
            if (failure == null) {
                clear(keys);
            } else {
                LOG.warn("Scope {}: an after-commit hook has failed: {}", scope.name(), Failures.outline(failure));
                operations.forEach(operation -> opener.hooksNotEnded(operation, failure));
            }
        } catch (LostRace | InboxException | SourceAway e) {
            // After a failure the row stays, and becomes a case when its lease has run out.
            if (failure == null) {
                leases.recordLater(keys.get(0), () -> clear(keys));
            }
        }
    }

    /** Hooks that have outlasted their lease have a case by now. */
    private boolean clear(List<UUID> keys) {
        if (store.tables().hooks().end(keys) < keys.size()) {
            HistoryEntry history = HistoryEntry.byEngine("closed", "Its after-commit hooks have ended after all");
            keys.forEach(key -> store.inTransaction(tables -> tables.cases().closeAll(key, history)));
        }
        return true;
    }
}
