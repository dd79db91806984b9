package io.github.kafkadedup.core;

import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks a reconciler about one doubtful attempt, and applies its verdict to that attempt and no other. */
final class Reconciliation {
    private static final Logger LOG = LoggerFactory.getLogger(Reconciliation.class);

    private final ScopeContext scope;

    /** Rolls back what the reconciler wrote. */
    private static final class NotConfirmed extends RuntimeException {
        private final Verdict.Kind kind;

        NotConfirmed(Verdict.Kind kind) {
            super(null, null, false, false);
            this.kind = kind;
        }
    }

    Reconciliation(ScopeContext scope) {
        this.scope = scope;
    }

    /** Returns a settled outcome if the doubt is gone, Failed if it stays, and Deferred if the asking does not count. */
    Outcome<Object> ask(Operation operation, Row row, Work work, int index) {
        try {
            return scope.transaction().run(session -> confirm(session, operation, row, work, index));
        } catch (NotConfirmed answer) {
            return answer.kind == Verdict.Kind.DID_NOT_HAPPEN
                    ? clear(operation, row)
                    : new Outcome.Failed<>(new IllegalStateException("The reconciler cannot tell"));
        } catch (Throwable failure) {
            if (failure instanceof LostRace || Failures.isDatabaseTrouble(failure)) {
                return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
            }
            LOG.warn(
                    "Scope {}: the reconciler failed at key {}: {}",
                    scope.name(),
                    row.hash(),
                    Failures.outline(failure));
            return new Outcome.Failed<>(failure);
        }
    }

    private Outcome<Object> confirm(Session session, Operation operation, Row row, Work work, int index)
            throws Throwable {
        session.markStart();
        Verdict verdict = Delivery.during(
                scope.name(), List.of(new Delivery(operation, row.attempt(), () -> true)), () -> work.reconcile(index));
        if (verdict == null || verdict.kind() != Verdict.Kind.HAPPENED) {
            throw new NotConfirmed(verdict == null ? Verdict.Kind.CANNOT_TELL : verdict.kind());
        }
        session.requireStartStands();
        byte[] result = work.resultType() == null ? null : Json.write(verdict.result());
        LostRace.unless(session.inbox().move(row.hash(), row.attempt(), State.UNKNOWN, State.SUCCEEDED, result, null));
        session.cases().closeAll(row.hash(), new Remark(Remark.RECONCILER, "happened", "attempt " + row.attempt()));
        return new Outcome.Duplicate<>(verdict.result(), false);
    }

    private Outcome<Object> clear(Operation operation, Row row) {
        if (!Rules.hasLanded(row, scope.reconcileAfter())) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        Replay replay = operation.replayOf();
        int asksLeft = replay == null ? 0 : replay.taken().asksLeft() - 1;
        Remark remark = new Remark(Remark.RECONCILER, "did not happen", "attempt " + row.attempt());
        try {
            scope.database().inTransaction(session -> {
                session.inbox().move(row, State.FAILED, "It did not happen");
                for (StoredCase stored : session.caseQueries().lockOpen(row.hash())) {
                    if (stored.view().contested()) {
                        throw new NotConfirmed(Verdict.Kind.CANNOT_TELL);
                    }
                    if (stored.reason() == Reason.UNKNOWN) {
                        session.cases()
                                .clearOfDoubt(stored, asksLeft, scope.retry().tries(), remark);
                    }
                }
            });
        } catch (NotConfirmed contested) {
            return new Outcome.Failed<>(
                    new IllegalStateException("Only a person may let a contested operation run again"));
        } catch (LostRace | InboxException e) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        return new Outcome.Parked<>(Reason.FAILED, null);
    }
}
