package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.TimeLimit;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.internal.transaction.Transactions;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.List;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks a reconciler about one doubtful attempt, and applies its verdict to that attempt and no other. */
public record Reconciliation(
        ScopeSettings scope,
        Store store,
        SendingTransaction transaction,
        Results results,
        PendingHooks hooks,
        DatabaseFailures failures,
        Outages outages) {
    private static final Logger LOG = LoggerFactory.getLogger(Reconciliation.class);

    /** Rolls back what the reconciler wrote. */
    private static final class NotConfirmed extends RuntimeException {
        private final Verdict.Kind kind;

        NotConfirmed(Verdict.Kind kind) {
            super(null, null, false, false);
            this.kind = kind;
        }
    }

    /** Returns a settled outcome if the doubt is gone, Failed if it stays, and Deferred if the asking does not count. */
    Outcome<Object> ask(Operation operation, InboxRow row, Work work, int index) {
        try {
            return transaction.run(
                    operation.tenant(),
                    Sends.Mode.STORED,
                    hooks.of(() -> List.of(operation)),
                    open -> confirm(open, operation, row, work, index));
        } catch (NotConfirmed answer) {
            return answer.kind == Verdict.Kind.DID_NOT_HAPPEN
                    ? didNotHappen(row, "attempt " + row.attempt(), tables -> {})
                    : new Outcome.Failed<>(new IllegalStateException("The reconciler cannot tell"));
        } catch (Throwable failure) {
            return failed(operation, row, failure);
        }
    }

    Outcome<Object> failed(Operation operation, InboxRow row, Throwable failure) {
        boolean isFree = failure instanceof TenantAway
                || (Trouble.of(failure) != Trouble.NONE
                        && (failure instanceof LostRace
                                || operation.isCall()
                                || failures.takeFreeDeferral(row.hash())));
        if (isFree) {
            return new Outcome.Deferred<>(Obstacle.BUSY);
        }
        LOG.warn("Scope {}: the reconciler failed at key {}: {}", scope.name(), row.hash(), Failures.outline(failure));
        return new Outcome.Failed<>(failure);
    }

    /** Asks about an attempt that may be lost. If it has happened, the claim is written as its success. */
    Verdict askAboutLost(Claim claim, Work work, FailoverGuard guard) throws Throwable {
        Operation operation = claim.operation();
        try {
            return transaction.run(operation.tenant(), Sends.Mode.STORED, hooks.of(() -> List.of(operation)), open -> {
                Verdict verdict = happened(open, operation, claim.attempt(), work, claim.index());
                Claim done = claim.withResult(verdict.result(), results.write(verdict.result(), work.resultType()));
                Origin.Replayed taken = operation.origin() instanceof Origin.Replayed replayed ? replayed : null;
                open.endWith(!claim.hasHistory(), tables -> {
                    guard.confirm(claim, open::tables);
                    guard.beforeLastWrite();
                    tables.inbox()
                            .claim(
                                    List.of(done),
                                    new InboxTable.Terms(scope.name(), InboxTransition.CLAIM_AS_SUCCEEDED));
                    if (claim.hasHistory()) {
                        tables.cases()
                                .closeAll(
                                        claim.hash(),
                                        taken == null ? null : taken.caseId(),
                                        new HistoryEntry(
                                                HistoryEntry.RECONCILER,
                                                "happened",
                                                "before the database went back in time"));
                    }
                });
                return verdict;
            });
        } catch (NotConfirmed answer) {
            return answer.kind == Verdict.Kind.DID_NOT_HAPPEN ? Verdict.didNotHappen() : Verdict.cannotTell();
        }
    }

    /** Throws {@link NotConfirmed} for any other verdict. */
    private Verdict happened(Transactions.Open open, Operation operation, int attempt, Work work, int index)
            throws Throwable {
        open.noticeRestarts();
        Verdict verdict;
        try (TimeLimit.Held held = TimeLimit.hold(open::abort)) {
            verdict = RunningAttempt.during(
                    scope.name(),
                    List.of(new RunningAttempt(operation, attempt, () -> true, null)),
                    () -> work.reconcile(index));
        }
        if (verdict == null || verdict.kind() != Verdict.Kind.HAPPENED) {
            throw new NotConfirmed(verdict == null ? Verdict.Kind.CANNOT_TELL : verdict.kind());
        }
        return verdict;
    }

    private Outcome<Object> confirm(Transactions.Open open, Operation operation, InboxRow row, Work work, int index)
            throws Throwable {
        Verdict verdict = happened(open, operation, row.attempt(), work, index);
        byte[] result = results.write(verdict.result(), work.resultType());
        open.endWith(false, tables -> {
            LostRace.unless(tables.inbox()
                    .move(row.hash(), row.attempt(), State.UNKNOWN, InboxTransition.SUCCEED, result, null));
            tables.cases()
                    .closeAll(
                            row.hash(),
                            new HistoryEntry(HistoryEntry.RECONCILER, "happened", "attempt " + row.attempt()));
        });
        return new Outcome.Duplicate<>(verdict.result(), false);
    }

    Outcome<Object> didNotHappen(InboxRow row, String note, Consumer<Tables> also) {
        HistoryEntry history =
                new HistoryEntry(HistoryEntry.RECONCILER, HistoryEntry.actionOf(Decision.DID_NOT_HAPPEN), note);
        return DeliveryRules.hasLanded(row, scope.reconcileAfter())
                ? clear(row, InboxTransition.DID_NOT_HAPPEN, history, true, also)
                : new Outcome.Deferred<>(Obstacle.BUSY);
    }

    /**
     * Lets a doubtful operation run again.
     *
     * @param spendsAsk whether the same doubt can come back, so that the circle must end some time
     */
    Outcome<Object> clear(
            InboxRow row, InboxTransition transition, HistoryEntry history, boolean spendsAsk, Consumer<Tables> also) {
        try {
            store.inTransaction(tables -> {
                tables.inbox().move(row, transition, transition.explanation());
                also.accept(tables);
                for (StoredCase stored : tables.caseQueries().lockOpen(row.hash())) {
                    if (stored.view().contested()) {
                        throw new NotConfirmed(Verdict.Kind.CANNOT_TELL);
                    }
                    if (stored.reason() == Reason.UNKNOWN) {
                        int asksLeft = Math.max(
                                0,
                                stored.state().asksLeft()
                                        - (spendsAsk
                                                        && !outages.of(stored.view()
                                                                        .tenant())
                                                                .sparesTries()
                                                ? 1
                                                : 0));
                        tables.cases()
                                .clearOfDoubt(stored, asksLeft, scope.retry().tries(), history);
                    }
                }
            });
        } catch (NotConfirmed contested) {
            return new Outcome.Failed<>(
                    new IllegalStateException("Only a person may let a contested operation run again"));
        } catch (LostRace | InboxException e) {
            return new Outcome.Deferred<>(Obstacle.BUSY);
        }
        return new Outcome.Parked<>(Reason.FAILED, null);
    }
}
