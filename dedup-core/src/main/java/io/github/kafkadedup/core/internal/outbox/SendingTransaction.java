package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.store.OpenTransaction;
import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.store.WorkTransaction;
import io.github.kafkadedup.core.spi.Sends;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * The work's transaction, which also stores what the work sends.
 *
 * @param usesOutbox false where the scope has turned it off
 */
public record SendingTransaction(WorkTransaction transaction, Outbox outbox, String scope, boolean usesOutbox) {

    /** Inside somebody else's transaction, neither a commit nor a rollback would be ours to report. */
    public void requireNoneOpen() {
        if (transaction.isOpenOnThisThread()) {
            throw new IllegalStateException(
                    Sends.onThisThread() != null
                            ? "A direct call cannot be made inside deduplicated work. To guard one outside effect of that"
                                    + " work, declare it effects = STEPS and put the effect in a Step"
                            : "Deduplicated work opens its own transaction, so it cannot be called inside one."
                                    + " Move @Transactional from the caller to the work");
        }
    }

    public <T> T run(Sends.Mode mode, WorkTransaction.Body<T> body) throws Throwable {
        Run run = new Run(this, new Sends(mode, usesOutbox));
        try {
            return transaction.run(open -> {
                run.begin(open.tables());
                T result = body.run(open);
                run.end(open);
                return result;
            });
        } finally {
            run.sends.leave();
            // Also after a failure: a commit whose answer was lost may have gone through.
            outbox.announce(run.written);
        }
    }

    /** Nothing that the body writes or sends remains, even with the outbox off. */
    public void runAndRollBack(WorkTransaction.Body<?> body) throws Throwable {
        Sends dropped = new Sends(Sends.Mode.STORED, true);
        try {
            transaction.run(open -> {
                body.run(open);
                throw new RollBack();
            });
        } catch (RollBack asWanted) {
            // The body has returned.
        } finally {
            dropped.leave();
        }
    }

    private static final class RollBack extends RuntimeException {
        RollBack() {
            super(null, null, false, false);
        }
    }

    private static final class Run implements WorkTransaction.Passive {
        private final SendingTransaction owner;
        private final Sends sends;
        private final List<OutboxTable.Entry> written = new ArrayList<>();
        private final Map<Object, Integer> storedBefore = new HashMap<>();

        private @Nullable Tables own;
        private boolean suspended;
        private boolean ended;

        Run(SendingTransaction owner, Sends sends) {
            this.owner = owner;
            this.sends = sends;
        }

        void begin(Tables tables) {
            own = tables;
            sends.afterStoring(this::afterStoring);
            if (TransactionSynchronizationManager.isSynchronizationActive()) {
                TransactionSynchronizationManager.registerSynchronization(this);
            }
        }

        /**
         * Sends are written last, after JPA's writes too. Of two transactions that want one business row, the second then
         * has its lock, and so draws its ids after the first has committed.
         */
        void end(OpenTransaction open) {
            if (!sends.stored().isEmpty()) {
                open.flush();
                write(requireNonNull(own), 0);
            }
            ended = true;
        }

        /**
         * A listener of the transaction's own events, or of an entity's, may send on the way to the commit. And a send in
         * a {@code REQUIRES_NEW} transaction, such as "the payment has failed", belongs to that one.
         */
        private void afterStoring() {
            Tables work = requireNonNull(own);
            Tables now = suspended ? owner.transaction.onThisThread().orElseGet(owner.outbox::tables) : work;
            if (ended || !now.session().sharesConnectionWith(work.session())) {
                write(now, sends.stored().size() - 1);
            }
        }

        private void write(Tables tables, int from) {
            List<OutboxTable.Entry> entries =
                    sends.stored().stream().skip(from).map(owner.outbox::entry).toList();
            sends.dropAfter(from);
            tables.outbox().insert(owner.scope, entries);
            written.addAll(entries);
        }

        @Override
        public void suspend() {
            suspended = true;
        }

        @Override
        public void resume() {
            suspended = false;
        }

        @Override
        public void savepoint(Object savepoint) {
            storedBefore.put(savepoint, sends.stored().size());
        }

        @Override
        public void savepointRollback(Object savepoint) {
            sends.dropAfter(storedBefore.getOrDefault(savepoint, Integer.MAX_VALUE));
        }

        /** What other callbacks send from here on has no transaction to be stored in. */
        @Override
        public void afterCommit() {
            sends.setMode(Sends.Mode.UNTOUCHED);
        }

        @Override
        public void afterCompletion(int status) {
            afterCommit();
        }

        @Override
        public int getOrder() {
            return Ordered.HIGHEST_PRECEDENCE;
        }
    }
}
