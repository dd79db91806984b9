package io.github.kafkadedup.core.internal.engine;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Failures;
import io.github.kafkadedup.core.spi.Operation;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The after-commit hooks of one transaction. A row that commits with the work says that they are due, and goes when they have
 * ended. If it is left, or a hook fails, the operation gets a case.
 */
record PendingHooks(ScopeContext scope, LeaseKeeper leases, Supplier<List<Operation>> operations)
        implements SendingTransaction.HookRecord {
    private static final Logger LOG = LoggerFactory.getLogger(PendingHooks.class);

    private List<UUID> keys() {
        return operations.get().stream().map(Operation::hash).toList();
    }

    @Override
    public void expect(Tables tables) {
        tables.hooks().expect(scope.name(), keys(), scope.lease());
    }

    @Override
    public void end(@Nullable Throwable failure) {
        try {
            if (failure == null) {
                clear();
            } else {
                LOG.warn("Scope {}: an after-commit hook has failed: {}", scope.name(), Failures.outline(failure));
                operations.get().forEach(operation -> new CaseOpener(scope).hooksNotEnded(operation, failure));
            }
        } catch (LostRace | InboxException | SourceAway e) {
            // After a failure the row stays, and becomes a case when its lease has run out.
            if (failure == null) {
                leases.recordLater(keys().get(0), this::clear);
            }
        }
    }

    /** Hooks that have outlasted their lease have a case by now. */
    private boolean clear() {
        List<UUID> keys = keys();
        if (scope.tables().hooks().end(keys) < keys.size()) {
            HistoryEntry history = HistoryEntry.byEngine("closed", "Its after-commit hooks have ended after all");
            keys.forEach(
                    key -> scope.store().inTransaction(tables -> tables.cases().closeAll(key, history)));
        }
        return true;
    }
}
