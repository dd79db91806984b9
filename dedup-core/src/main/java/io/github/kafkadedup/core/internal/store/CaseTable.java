package io.github.kafkadedup.core.internal.store;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Original.Kept;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.content.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The statements that change cases. A change of state is a compare-and-set on the version, and throws {@link LostRace}. */
public record CaseTable(Session session) {
    /** An error up to its first colon, which is the exception's class. */
    static final String WITHOUT_MESSAGE = "LEFT(%1$s, POSITION(':' IN CONCAT(%1$s, ':')) - 1)";

    /** A record on its way into a case. */
    public record Entry(
            String scope,
            Operation operation,
            int attempt,
            @Nullable String step,
            CaseState state,
            String error) {
        /** A call has no position, and no topic's name has a colon. */
        public String position() {
            return Objects.toString(operation.position(), "call:" + operation.hash() + "/" + attempt);
        }

        private @Nullable UUID order() {
            return CaseState.standsForItsKey(state.reason()) ? operation.order() : null;
        }

        private Columns columns() {
            boolean published = !state.hasQuickTries() && !operation.isCall();
            return keyColumns(operation)
                    .set("attempt", attempt)
                    .set("step", step)
                    .set("record_key_digest", operation.recordKeyDigest().get())
                    .set("error", error)
                    .set("order_hash", order())
                    .setTime("publish_ms", published ? Duration.ZERO : null);
        }

        private HistoryEntry history() {
            return HistoryEntry.byEngine("parked as " + state.reason(), error);
        }
    }

    private static Columns keyColumns(Operation operation) {
        return new Columns()
                .set("key_hash", operation.hash())
                .set("key_label", operation.key().label())
                .set("key_source", operation.key().source())
                .set("tenant", operation.tenant())
                .set("fingerprint", operation.fingerprint().digest())
                .set("fingerprint_method", operation.fingerprint().method());
    }

    private static Columns withState(Columns columns, CaseState state) {
        return columns.set("reason", state.reason())
                .set("contested", state.contested())
                .set("asks_left", state.asksLeft())
                .set("tries_left", state.tries().left())
                .set("failures", state.tries().failures())
                .setTime("retry_until_ms", state.tries().timeLeft())
                .setTime("due_ms", state.dueIn())
                .setTime("closed_ms", state.open() ? null : Duration.ZERO);
    }

    private static Columns withBytes(Columns columns, Original original) {
        // Instances of version 1 know no such value of kept.
        boolean corrected = original.kept() == Kept.CORRECTED;
        return columns.set("kept", corrected ? Kept.ORIGINAL : original.kept())
                .set("corrected", corrected)
                .set("record_key", original.key())
                .set("record_value", original.value())
                .set("record_headers", original.kept() == Kept.ERASED ? null : Json.write(original.headers()));
    }

    public StoredCase open(Entry entry, Original original) {
        withBytes(withState(entry.columns(), entry.state()), original)
                .set("scope", entry.scope())
                .set("first_position", entry.position())
                .set("message_id", entry.operation().messageId())
                .set("version", 1)
                .setTime("opened_ms", Duration.ZERO)
                .insert(session, "dedup_case");
        StoredCase opened = requireNonNull(new CaseQueries(session).at(entry.scope(), entry.position()));
        note(opened.id(), entry.history());
        return opened;
    }

    /** Parks a record in the case that its position already has, open or closed. */
    public void reopen(StoredCase stored, Entry entry) {
        Columns columns =
                entry.columns().set("conflict", null).set("differences", null).set("compared_with", null);
        if (stored.reason() == Reason.CONFLICT
                && !entry.operation().hash().equals(stored.view().key().hash())) {
            columns.set("former_key", stored.view().key().hash());
        }
        write(stored, stored.state().parkedAs(entry.state()), columns, entry.history());
        if (stored.order() != null && entry.order() == null) {
            new CaseTurns(session).wakeFirst(new CaseQueries(session).firstInOrder(stored.order()));
        }
    }

    public void move(StoredCase stored, CaseState next, @Nullable HistoryEntry history) {
        write(stored, next, new Columns(), history);
    }

    /** Records a failure that the case is published for: the last of its quick tries, or the last of all. */
    public void parkAsFailed(StoredCase stored, CaseState next, int attempt, String error) {
        Columns columns =
                new Columns().set("attempt", attempt).set("error", error).setTime("publish_ms", Duration.ZERO);
        write(stored, next, columns, HistoryEntry.byEngine("parked as " + next.reason(), error));
    }

    public void noteFailure(StoredCase stored, CaseState next, String error) {
        Columns columns = stored.reason() == Reason.HELD ? new Columns() : new Columns().set("error", error);
        write(stored, next, columns, HistoryEntry.byEngine("failed", error));
    }

    /** Turns an UNKNOWN case into one that may run. A call has nothing to run: its caller's next retry does that. */
    public void clearOfDoubt(StoredCase stored, int asksLeft, int triesLeft, HistoryEntry history) {
        if (stored.position() == null) {
            close(stored, history);
        } else {
            write(stored, stored.state().cleared(asksLeft, triesLeft), new Columns().set("step", null), history);
        }
    }

    /** Closes a case, and erases its bytes and its exceptions' messages, which quote them. */
    public void close(StoredCase stored, HistoryEntry history) {
        Columns erased = withBytes(new Columns(), new Original(Kept.ERASED, null, null, List.of()));
        write(
                stored,
                stored.state().closed(stored.order() != null),
                erased.set("error", stored.view().errorType())
                        .set("conflict", null)
                        .set("differences", null),
                history);
        // By id, because InnoDB would lock the gap behind a range of events, where other cases add theirs.
        List<Long> quoting = session.numbers("""
                SELECT id FROM dedup_case_event
                WHERE case_id = ? AND note LIKE '%:%' AND (action LIKE 'parked as %' OR action IN ('failed', 'cannot tell'))
                """, stored.id());
        if (!quoting.isEmpty()) {
            session.update(
                    "UPDATE dedup_case_event SET note = " + WITHOUT_MESSAGE.formatted("note") + " WHERE id IN (?)",
                    quoting);
        }
    }

    /** Closes the cases that stand for a key which has been settled. A contested one is left for its person. */
    public void closeAll(UUID key, HistoryEntry history) {
        closeAll(key, null, history);
    }

    /** Also closes the case that has been run, whatever its reason and its own key. */
    public void closeAll(UUID key, @Nullable Long run, HistoryEntry history) {
        CaseQueries queries = new CaseQueries(session);
        List<StoredCase> open = new ArrayList<>(queries.lockOpen(key));
        Predicate<StoredCase> hasRun = stored -> run != null && stored.id() == run;
        if (run != null && open.stream().noneMatch(hasRun)) {
            open.addAll(queries.lockOpen(run));
        }
        for (StoredCase stored : open) {
            if (stored.state().closesWithItsKey(hasRun.test(stored))) {
                close(stored, history);
            }
        }
    }

    private void write(StoredCase stored, CaseState next, Columns others, @Nullable HistoryEntry history) {
        // By its position too, since a restored database gives a number out again.
        LostRace.unless(1
                == withState(others, next)
                        .set("version", stored.version() + 1)
                        .update(
                                session,
                                "dedup_case",
                                "id = ? AND version = ? AND first_position = ?",
                                stored.id(),
                                stored.version(),
                                stored.view().position()));
        if (history != null) {
            note(stored.id(), history);
        }
    }

    /** Makes the worker's claim and an operator's decision exclude each other. */
    public void fence(Origin.Replayed taken) {
        LostRace.unless(1
                == session.update(
                        "UPDATE dedup_case SET version = ? WHERE id = ? AND version = ?",
                        taken.version() + 1,
                        taken.caseId(),
                        taken.version()));
    }

    public void keep(long id, Original original) {
        withBytes(new Columns(), original).update(session, "dedup_case", "id = ? AND closed_ms IS NULL", id);
    }

    /** Replaces the record's value, and has the worker look at the case. */
    public void correct(StoredCase stored, Original corrected, HistoryEntry history) {
        write(stored, stored.state().corrected(), withBytes(new Columns(), corrected), history);
    }

    /** Puts the case under the key that its corrected record has. */
    public void changeKey(StoredCase stored, Operation decoded, HistoryEntry history) {
        Columns columns = keyColumns(decoded)
                .set("order_hash", decoded.order())
                .set("message_id", decoded.messageId())
                .set("attempt", 0);
        write(stored, stored.state().underNewKey(), columns, history);
    }

    /** Stores why the record at this position is a CONFLICT. */
    public void explain(String scope, Position position, Conflict conflict, int comparison) {
        new Columns()
                .set("conflict", Json.write(conflict))
                .set("differences", conflict.names())
                .set("compared_with", comparison)
                .update(
                        session,
                        "dedup_case",
                        "scope = ? AND first_position = ? AND reason = 'CONFLICT' AND closed_ms IS NULL",
                        scope,
                        position.toString());
    }

    public void setKey(long id, Operation operation) {
        keyColumns(operation).update(session, "dedup_case", "id = ? AND closed_ms IS NULL", id);
    }

    /** Lets a decision on an earlier view of the case see that it comes second. */
    public void countDecision(long id) {
        session.update("UPDATE dedup_case SET decisions = decisions + 1 WHERE id = ?", id);
    }

    /** Takes a case for publishing, until the given time is over. */
    public boolean takeToPublish(long id, Duration time) {
        String sql = "UPDATE dedup_case SET publish_ms = {now} + ? WHERE id = ? AND publish_ms <= {now}";
        return 1 == session.update(sql, time.toMillis(), id);
    }

    /** A case that was parked again since it was taken is due again, and stays so. */
    public boolean published(long id) {
        return 1 == session.update("UPDATE dedup_case SET publish_ms = NULL WHERE id = ? AND publish_ms > {now}", id);
    }

    public boolean publishAgainIn(long id, Duration delay) {
        return 1 == session.update("UPDATE dedup_case SET publish_ms = {now} + ? WHERE id = ?", delay.toMillis(), id);
    }

    public void note(long id, HistoryEntry history) {
        String sql = "INSERT INTO dedup_case_event (case_id, at_ms, actor, action, note) VALUES (?, {now}, ?, ?, ?)";
        session.update(sql, id, Text.line(history.actor(), 200), history.action(), Text.line(history.note(), 1000));
    }
}
