package io.github.kafkadedup.core.internal.outbox;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.RollBack;
import io.github.kafkadedup.core.internal.store.OutboxTable;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.core.spi.failure.Hint;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.Ordered;

/**
 * The work's transaction, which also stores what the work and its hooks send.
 *
 * @param usesOutbox false where the scope has turned it off
 */
public record SendingTransaction(Transactions transaction, Outbox outbox, String scope, boolean usesOutbox) {
    private static final Logger LOG = LoggerFactory.getLogger(SendingTransaction.class);
    private static final String NEVER_DELIVERED =
            "Its sends to Kafka were never delivered, because they are stored with the work and go out only after its"
                    + " commit. Work that waits for an answer must send its request in a step, or with a ReplyingKafkaTemplate.";

    /**
     * Keeps track of the application's after-commit hooks. It hears nothing of work that has none.
     *
     * @param expect called in the work's transaction
     * @param end called when they have run, with what kept one of them from its end
     */
    public record HookRecord(Consumer<Tables> expect, Consumer<@Nullable Throwable> end) {}

    /** Inside somebody else's transaction, neither a commit nor a rollback would be ours to report. */
    public void requireNoneOpen() {
        if (transaction.isOpenOnThisThread()) {
            throw Sends.refuse(
                    Sends.onThisThread() != null
                            ? "A direct call cannot be made inside deduplicated work. To guard one outside effect of that"
                                    + " work, declare it effects = STEPS and put the effect in a Step"
                            : "Deduplicated work opens its own transaction, so it cannot be called inside one."
                                    + " Move @Transactional from the caller to the work");
        }
    }

    /** Returns once the work has committed, whatever its hooks have thrown. */
    public <T> T run(@Nullable String tenant, Sends.Mode mode, HookRecord hooks, Transactions.Body<T> body)
            throws Throwable {
        Run<T> run = new Run<>(this, tenant, new Sends(mode, usesOutbox), hooks);
        Throwable ofHook = null;
        try {
            try {
                transaction.run(tenant, open -> run.perform(open, body));
            } catch (Throwable failure) {
                if (!run.committed) {
                    throw run.explained(failure);
                }
                ofHook = failure;
            }
            run.endHooks(ofHook);
            return requireNonNull(run.result);
        } finally {
            run.sends.leave();
            // Also after a failure: a commit whose answer was lost may have gone through.
            outbox.announce(run.written);
        }
    }

    /** Nothing that the body writes or sends remains, even with the outbox off. */
    public void runAndRollBack(@Nullable String tenant, Transactions.Body<?> body) throws Throwable {
        Sends dropped = new Sends(Sends.Mode.STORED, true);
        try {
            transaction.run(tenant, open -> {
                body.run(open);
                throw new RollBack();
            });
        } catch (RollBack asWanted) {
            // The body has returned.
        } finally {
            dropped.leave();
        }
    }

    private static final class Run<T> implements Transactions.Observer {
        private final SendingTransaction owner;
        private final @Nullable String tenant;
        private final Sends sends;
        private final HookRecord hooks;
        private final List<OutboxTable.Entry> written = new ArrayList<>();
        private final Map<Object, Integer> storedBefore = new HashMap<>();
        private Transactions.@Nullable Open open;
        private @Nullable T result;
        private boolean ended;
        private boolean hasHooks;
        private boolean committed;

        Run(SendingTransaction owner, @Nullable String tenant, Sends sends, HookRecord hooks) {
            this.tenant = tenant;
            this.owner = owner;
            this.sends = sends;
            this.hooks = hooks;
        }

        T perform(Transactions.Open begun, Transactions.Body<T> body) throws Throwable {
            open = begun;
            sends.onPlacing(some -> place(begun, some));
            sends.ids()
                    .begin(
                            owner.outbox.application(),
                            () -> sends.mode() != Sends.Mode.IN_STEP && (committed || begun.isCurrent()));
            begun.observe(this);
            T returned = body.run(begun);
            result = returned;
            return returned;
        }

        /**
         * Sends are written last, after JPA's writes too. Of two transactions that want one business row, the second then has
         * its lock, and so draws its ids after the first has committed.
         */
        @Override
        public void beforeLastWrite(boolean anyHooks) {

            // A callback, or an entity's listener, may have sent since the work returned.
            sends.awaitConfirmations();
            write(requireNonNull(open).tables(), sends.stored());
            ended = true;
            hasHooks = anyHooks;
            if (hasHooks) {
                hooks.expect.accept(open.tables());
            }
        }

        /**
         * A send in a {@code REQUIRES_NEW} transaction, such as "the payment has failed", belongs to that one. A hook's send
         * commits before the hook goes on, which may then tell a registry of its own that the event is done.
         */
        private void place(Transactions.Open open, List<Sends.Stored> some) {
            if (!open.isCurrent()) {
                open.inner().ifPresentOrElse(inner -> write(inner, some), () -> writeAlone(some));
            } else if (ended) {
                write(committed ? owner.outbox.tables() : open.tables(), some);
            }
        }

        /** Spring swallows what an inner transaction's hook throws. So a send that cannot be written now goes with the work. */
        private void writeAlone(List<Sends.Stored> some) {
            List<Sends.Stored> waiting = sends.stored().stream()
                    .filter(new HashSet<>(some)::contains)
                    .toList();
            try {
                write(owner.outbox.tables(), waiting);
            } catch (InboxException e) {
                sends.stored().addAll(waiting);
            }
        }

        private void write(Tables tables, List<Sends.Stored> some) {
            if (!some.isEmpty()) {
                List<OutboxTable.Entry> entries =
                        sends.withdraw(some).stream().map(owner.outbox::entry).toList();
                tables.outbox().insert(owner.scope, tenant, entries);
                written.addAll(entries);
            }
        }

        /** Work that waits for the answer to a stored send can only time out, and its exception does not say why. */
        Throwable explained(Throwable failure) {
            if (result == null && !sends.stored().isEmpty()) {
                Hint.add(failure, NEVER_DELIVERED);
            }
            return failure;
        }

        void endHooks(@Nullable Throwable thrown) {
            Throwable failure = thrown != null ? thrown : sends.refusal();
            try {
                write(owner.outbox.tables(), sends.stored());
                sends.awaitConfirmations();
            } catch (RuntimeException e) {
                failure = requireNonNullElse(failure, e);
            }
            if (hasHooks) {
                hooks.end.accept(failure);
            } else if (failure != null) {
                LOG.warn(
                        "Scope {}: the work has committed, and a callback has then failed: {}",
                        owner.scope,
                        Failures.outline(failure));
            }
        }

        @Override
        public void savepoint(Object savepoint) {
            storedBefore.put(savepoint, sends.stored().size());
        }

        @Override
        public void savepointRollback(Object savepoint) {
            sends.dropAfter(storedBefore.getOrDefault(savepoint, Integer.MAX_VALUE));
        }

        @Override
        public void afterCommit() {
            committed = true;
            sends.setRefusal(null);
            sends.setMode(owner.usesOutbox ? Sends.Mode.STORED : Sends.Mode.AWAITED);
        }

        /** What a callback sends after a rollback goes out, as it would without the library. */
        @Override
        public void afterCompletion(int status) {
            if (!committed) {
                sends.setMode(Sends.Mode.UNTOUCHED);
            }
        }

        @Override
        public int getOrder() {
            return Ordered.HIGHEST_PRECEDENCE;
        }
    }
}
