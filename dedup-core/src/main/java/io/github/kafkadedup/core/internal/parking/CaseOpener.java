package io.github.kafkadedup.core.internal.parking;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.UnreadableHere;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseTable;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Text;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Opens cases, each in one transaction with the state that it explains. */
public final class CaseOpener {
    private static final Logger LOG = LoggerFactory.getLogger(CaseOpener.class);

    private final ScopeSettings scope;
    private final Store store;
    private final Outages outages;
    private final UnreadableHere unreadableHere;
    private final Witnesses witnesses;
    private final AtomicLong lateCases = new AtomicLong();

    public CaseOpener(
            ScopeSettings scope, Store store, Outages outages, UnreadableHere unreadableHere, Witnesses witnesses) {
        this.witnesses = witnesses;
        this.scope = scope;
        this.store = store;
        this.outages = outages;
        this.unreadableHere = unreadableHere;
    }

    /** Counts a record that is parked apart from its delivery, as by an error handler. A poll's look at the inbox misses its case. */
    public void noteLateCase() {
        lateCases.incrementAndGet();
    }

    public long lateCases() {
        return lateCases.get();
    }

    public Outcome<Object> withoutKey(Operation operation) {
        return park(
                operation, CaseState.forPerson(Reason.NO_KEY), operation.key().label());
    }

    public Outcome<Object> conflict(Operation operation, InboxRow row, Conflict why) {
        String first = Objects.toString(row.position(), "a call");
        String error = why.differsOnlyInTopic()
                ? "The same record came on another topic: on "
                        + operation.recordPosition().topic() + ", and first at " + first
                        + ". If a mirror has renamed the topic, set dedup.scopes." + scope.name()
                        + ".across-topics=true, which closes such cases"
                : (row.conflicted() && row.fingerprint().matches(operation.fingerprint())
                                ? "The id header has been used for other content, so it proves no duplicate"
                                : "The key was used for other content")
                        + ": first at " + first;
        return park(entry(operation, 0, null, CaseState.forPerson(Reason.CONFLICT), error), tables -> {
            if (operation.traits().weakId() && !row.conflicted()) {
                tables.inbox().noteConflict(row.hash());
            }
        });
    }

    /** The case stands under the tombstone's subject, where the record that proves it a copy finds it. */
    public Outcome<Object> doubtfulTombstone(Operation operation) {
        Key own = operation.key();
        Key subject = new Key(requireNonNull(operation.traits().subject()), own.label(), own.source());
        return parkOnce(
                operation.with(subject, operation.position()),
                "The tombstone may be a copy that would delete a newer record, or may be new");
    }

    /** Parks a record at a position of its own, since a record from before its topic was made anew has the real one. */
    public Outcome<Object> inRemadeTopic(Operation operation) {
        return parkOnce(operation, "The topic was made anew, and another record had this position in the old one");
    }

    /** Parks a CONFLICT at a position whose case nobody has looked for yet. */
    private Outcome<Object> parkOnce(Operation operation, String error) {
        StoredCase stored = operation.isReplay() ? null : caseAt(operation);
        return stored != null ? outcomeOf(stored) : park(operation, CaseState.forPerson(Reason.CONFLICT), error);
    }

    @Nullable
    StoredCase caseAt(Operation operation) {
        return store.tables().caseQueries().at(scope.name(), operation.recordPosition());
    }

    /** Returns the outcome of a record that has a case already. */
    public static Outcome<Object> outcomeOf(StoredCase stored) {
        return stored.state().open()
                ? new Outcome.Parked<>(stored.reason(), null)
                : new Outcome.Duplicate<>(null, false);
    }

    public Outcome<Object> hold(Operation operation) {
        Outcome<Object> held = park(
                operation, CaseState.held(scope.retry()), "An earlier record with the same Kafka key has an open case");
        // The case in front may have closed, and looked for the next, before this one had committed.
        store.tables().turns().wakeIfFirst(requireNonNull(operation.order()));
        return held;
    }

    public Outcome<Object> failed(Operation operation, @Nullable InboxRow read, Throwable failure) {
        CaseState state =
                operation.tenant() == null ? CaseState.failed(scope.retry()) : CaseState.failedOnce(scope.retry());
        if (scope.recordSource().isUnreadable(failure)) {
            state = state.untilStartUp(scope.retry());
            unreadableHere.add(operation.recordPosition());
        } else if (outages.of(operation.tenant()).sparesTries()) {
            state = state.afterFailureInOutage(scope.retry());
        }
        Outcome<Object> parked = failed(operation, read, state, Failures.describe(failure));
        LOG.warn("Scope {}: {} has failed with {}", scope.name(), operation.position(), Failures.outline(failure));
        return parked;
    }

    /** Trying it again by itself would keep the service crashing. */
    public Outcome<Object> killer(Claim claim, String error) {
        noteLateCase();
        LOG.error(
                "Scope {}: {} waits for a person. {}",
                scope.name(),
                claim.operation().position(),
                error);
        return failed(claim.operation(), claim.previous(), CaseState.forPerson(Reason.FAILED), error);
    }

    /** Writing the row as well makes this and the success of a copy exclude each other. */
    private Outcome<Object> failed(Operation operation, @Nullable InboxRow read, CaseState state, String error) {
        boolean keyed = operation.key().source() != KeySource.NONE;
        // An unreadable record says nothing about the row that its position may have from a day when it was readable.
        InboxRow row = keyed ? read : null;
        int attempt = row != null ? row.attempt() : keyed ? 1 : 0;
        return park(entry(operation, attempt, null, state, error), tables -> {
            if (row != null) {
                tables.inbox().move(row, InboxTransition.FAIL, error);
            } else if (keyed) {
                tables.inbox().insert(List.of(operation), new InboxTable.Terms(scope.name(), InboxTransition.FAIL));
            }
        });
    }

    /** Some steps of a call have had their effects, and only its caller could have the rest run. */
    public void neverRetried(InboxTable.Labelled left) {
        InboxRow row = left.row();
        Operation call = left.asCall(scope.spec().keySource());
        String error =
                "The caller has not tried again: some steps have finished, and the work has then failed. A retry still goes on with the rest";
        CaseTable.Entry entry = entry(call, row.attempt(), null, CaseState.forPerson(Reason.FAILED), error);
        store.inTransaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            tables.inbox().move(row, InboxTransition.FAIL, error);
            StoredCase ofItsDoubt = tables.caseQueries().at(scope.name(), entry.position());
            if (ofItsDoubt == null) {
                tables.cases().open(entry, Original.NONE);
            } else {
                tables.cases().reopen(ofItsDoubt, entry);
            }
        });
        LOG.warn("Scope {}: a call at key {} has stopped half way, and has a case now", scope.name(), row.hash());
    }

    /** The work has succeeded, so its case holds nothing back, and nothing runs it again. */
    public void hooksNotEnded(Operation operation, @Nullable Throwable failure) {
        String error = failure == null
                ? "An after-commit hook may not have run: the work has committed, and its process then died or lost the database"
                : "An after-commit hook has failed: the work has committed. " + Failures.describe(failure);
        parkBehindSuccess(
                operation, error, tables -> LostRace.unless(tables.hooks().end(List.of(operation.hash())) == 1));
    }

    /** The first run may have died between its commit and its reply. */
    public Outcome<Object> withoutReply(Operation duplicate, Results.Unreadable why) {
        StoredCase stored = duplicate.isReplay() ? null : caseAt(duplicate);
        String error = "The reply cannot be sent again: the work has committed. " + why.getMessage();
        return stored != null ? outcomeOf(stored) : parkBehindSuccess(duplicate, error, tables -> {});
    }

    private Outcome<Object> parkBehindSuccess(Operation operation, String error, Consumer<Tables> also) {
        InboxRow row = store.tables().inbox().read(operation.hash());
        return park(
                entry(
                        operation.withoutOrder(),
                        row == null ? 0 : row.attempt(),
                        null,
                        CaseState.forPerson(Reason.UNKNOWN),
                        Text.line(error, 1000)),
                also);
    }

    CaseTable.Entry entry(Operation operation, int attempt, @Nullable StepEntry step, CaseState state, String error) {
        return new CaseTable.Entry(scope.name(), operation, attempt, step == null ? null : step.name(), state, error);
    }

    private Outcome<Object> park(Operation neverRun, CaseState state, String error) {
        return park(entry(neverRun, 0, null, state, error), tables -> {});
    }

    /** Opens the case, in one transaction with the change to the inbox that goes with it. */
    Outcome<Object> park(CaseTable.Entry entry, Consumer<Tables> inbox) {
        Operation operation = entry.operation();
        FailoverGuard guard = new FailoverGuard(witnesses);
        Original original = SourceAway.asking(operation.original());
        Reason reason = entry.state().reason();
        StoredCase written = store.transaction(withUsualWait -> {
            Tables tables = withUsualWait.waitingAtMost(2);
            inbox.accept(tables);
            StoredCase existing = tables.caseQueries().at(scope.name(), entry.position());
            guard.confirm(() -> tables);
            if (existing == null) {
                return withUsualWait.cases().open(entry, original);
            }
            // A contest has read the row, and a later attempt has claimed it and ended in doubt since. With the earlier
            // attempt's number, no verdict on the case would reach the row.
            LostRace.unless(!entry.state().contested()
                    || !existing.state().open()
                    || existing.view().attempt() <= entry.attempt());
            // A doubt is never dropped. Anything else yields to whoever has touched the case meanwhile.
            LostRace.unless(reason == Reason.UNKNOWN
                    || (operation.origin() instanceof Origin.Replayed taken && taken.version() == existing.version()));
            tables.cases().reopen(existing, entry);
            if (!existing.view().kept().hasBytes()) {
                withUsualWait.cases().keep(existing.id(), original);
            }
            return existing.taken();
        });
        witnesses.noteWritten(written);
        LOG.atLevel(reason == Reason.HELD ? Level.DEBUG : Level.WARN)
                .log(
                        "Scope {}{}: parked {} as {}, key {}",
                        scope.name(),
                        store.database().where(),
                        entry.position(),
                        reason,
                        operation.hash());
        return new Outcome.Parked<>(reason, null);
    }
}
