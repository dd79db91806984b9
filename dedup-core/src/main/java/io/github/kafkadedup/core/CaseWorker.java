package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Works through a scope's due cases. Taking a case only moves its due time, so a worker that dies costs a delay, and
 * what keeps a slow one from running a case twice is the claim in the inbox.
 */
final class CaseWorker {
    private static final Logger LOG = LoggerFactory.getLogger(CaseWorker.class);
    private static final int AT_A_TIME = 50;
    private static final Duration AFTER_DEFERRAL = Duration.ofSeconds(1);

    private final Engine engine;
    private final ScopeContext scope;
    private final Source source;

    CaseWorker(Engine engine, Source source) {
        this.engine = engine;
        this.scope = engine.scope();
        this.source = source;
    }

    /** Handles some due cases, and tells whether there were any. */
    boolean round() {
        if (!source.isReady()) {
            return false;
        }
        List<StoredCase> due =
                scope.database().run(session -> session.caseQueries().due(scope.name(), AT_A_TIME));
        boolean any = false;
        for (StoredCase stored : due) {
            try {
                if (source.isReady()) {
                    handle(stored);
                    any = true;
                }
            } catch (LostRace e) {
                LOG.debug("Somebody else has changed case {}", stored.id());
            }
        }
        return any;
    }

    private void handle(StoredCase stored) {
        if (!stored.view().isOpen()) {
            scope.database().inTransaction(session -> session.cases().leaveOrder(stored));
        } else if (!stored.hasWork() || isBehindAnother(stored)) {
            plan(stored, Plan.unchanged(stored, null), null);
        } else {
            plan(stored, Plan.unchanged(stored, scope.lease()), null);
            work(stored.taken());
        }
    }

    private boolean isBehindAnother(StoredCase stored) {
        UUID order = stored.order();
        return order != null
                && scope.database().run(session -> session.caseQueries().inOrder(order, 1)).stream()
                        // A copy of the operation at the head of the line has that place too.
                        .anyMatch(oldest -> oldest.id() < stored.id() && !oldest.isOfSameOperation(stored));
    }

    private void work(StoredCase taken) {
        Row doubtful = null;
        if (taken.reason() == Reason.UNKNOWN) {
            UUID key = taken.view().key().hash();
            doubtful = scope.database().find(session -> session.inbox().read(key));
            if (doubtful != null && doubtful.state().isFinal()) {
                close(taken, "The operation is " + doubtful.state());
                return;
            }
            if (doubtful == null || doubtful.state() != State.UNKNOWN || !scope.definition().hasReconciler) {
                leaveToPerson(taken, "There is no reconciler, or the inbox no longer has the doubtful attempt");
                return;
            }
        }
        Original original = bestBytes(taken);
        if (!original.kept().hasBytes()) {
            leaveToPerson(taken, "The record's bytes are gone");
            return;
        }
        Replay replay = new Replay(engine, taken, original, doubtful);
        Outcome<Object> outcome = replay(replay);
        Operation readable = replay.nowReadable();
        if (readable != null && outcome instanceof Outcome.Failed) {
            // The failure has left a row under the real key, which a decision on this case must settle.
            scope.database().inTransaction(session -> session.cases().setKey(taken.id(), readable));
        }
        StoredCase now = scope.database().find(session -> session.caseQueries().byId(taken.id()));
        // A success, a verdict or a new parking has written the case's next step itself.
        if (now != null && now.view().isOpen() && !now.view().contested() && now.reason() == taken.reason()) {
            followUp(now, outcome, doubtful);
        }
    }

    /** A record that could not be read again when it was parked may be readable by now. */
    private Original bestBytes(StoredCase taken) {
        Original kept = scope.database().run(session -> session.caseQueries().original(taken.id()));
        Position position = Position.parseOrNull(taken.view().position());
        if (kept.kept() != Original.Kept.IN_HAND || position == null) {
            return kept;
        }
        try {
            Original read = SourceAway.asking(() -> source.read(position));
            boolean sameTopic = read.kept().hasBytes()
                    && engine.sameness().remadeAt(position)
                            <= taken.view().opened().toEpochMilli();
            return sameTopic ? read : kept;
        } catch (SourceAway stillAway) {
            return kept;
        }
    }

    private Outcome<Object> replay(Replay replay) {
        Throwable notReached = new IllegalStateException(
                "The record did not reach the listener: a filter, an interceptor or an error handler took it");
        try {
            source.replay(replay);
        } catch (RuntimeException | Error failure) {
            notReached = failure;
            if (replay.outcome() instanceof Outcome.Ran) {
                LOG.error(
                        "Scope {}: case {} has succeeded, but what follows the listener, such as its reply, failed: {}",
                        scope.name(),
                        replay.parked().id(),
                        Failures.outline(failure));
            }
        }
        return requireNonNullElse(replay.outcome(), new Outcome.Failed<>(notReached));
    }

    private void followUp(StoredCase stored, Outcome<Object> outcome, @Nullable Row doubtful) {
        if (outcome instanceof Outcome.Failed<Object> failed) {
            if (doubtful != null) {
                askAgainLater(stored, failed.cause());
            } else {
                tryAgainLater(stored, failed.cause());
            }
        } else if (outcome instanceof Outcome.Deferred) {
            Duration untilLanded =
                    doubtful == null ? Duration.ZERO : scope.reconcileAfter().minus(doubtful.age());
            plan(stored, Plan.unchanged(stored, Collections.max(List.of(untilLanded, AFTER_DEFERRAL))), null);
        } else if (outcome instanceof Outcome.Duplicate) {
            close(stored, "A copy has settled the operation");
        } else if (doubtful == null
                && outcome instanceof Outcome.Parked<Object> parked
                && parked.reason() == Reason.UNKNOWN) {
            leaveToPerson(stored, "A copy is in doubt, and settling its case settles this one");
        }
    }

    private void askAgainLater(StoredCase stored, Throwable cause) {
        int left = stored.asksLeft() - 1;
        Duration wait = new RetryPolicy(
                        1,
                        Collections.max(
                                List.of(scope.reconcileAfter(), scope.retry().backOff())))
                .after(StoredCase.MOST_ASKS - left);
        plan(
                stored,
                new Plan(Reason.UNKNOWN, left, 0, left > 0 ? wait : null),
                new Remark(Remark.RECONCILER, "cannot tell", Failures.describe(cause)));
    }

    private void tryAgainLater(StoredCase stored, Throwable cause) {
        int left = stored.triesLeft() - 1;
        String error = Failures.describe(cause);
        if (left > 0) {
            Duration wait = scope.retry().after(scope.retry().tries() - left);
            plan(stored, new Plan(stored.reason(), stored.asksLeft(), left, wait), Remark.byEngine("failed", error));
            return;
        }
        LOG.warn(
                "Scope {}: case {} failed again and waits for a person: {}",
                scope.name(),
                stored.id(),
                Failures.outline(cause));
        scope.database().inTransaction(session -> {
            Row row = session.inbox().read(stored.view().replayKey().hash());
            session.cases().giveUp(stored, row == null ? stored.view().attempt() : row.attempt(), error);
        });
    }

    private void leaveToPerson(StoredCase stored, String why) {
        if (stored.reason() == Reason.HELD) {
            scope.database()
                    .inTransaction(session ->
                            session.cases().giveUp(stored, stored.view().attempt(), why));
        } else {
            plan(stored, Plan.forPerson(stored.reason()), Remark.byEngine("waits for a person", why));
        }
    }

    private void close(StoredCase stored, String why) {
        scope.database().inTransaction(session -> session.cases().close(stored, Remark.byEngine("closed", why)));
    }

    private void plan(StoredCase stored, Plan plan, @Nullable Remark remark) {
        scope.database().inTransaction(session -> {
            session.waitingAtMost(2).cases().plan(stored, plan);
            if (remark != null) {
                session.cases().note(stored.id(), remark);
            }
        });
    }
}
