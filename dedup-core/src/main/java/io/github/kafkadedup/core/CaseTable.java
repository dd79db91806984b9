package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The statements that change cases. Each is a compare-and-set on the version, and throws {@link LostRace}. */
final class CaseTable {
    /** An error up to its first colon, which is the exception's class. */
    static final String WITHOUT_MESSAGE = "LEFT(%1$s, POSITION(':' IN CONCAT(%1$s, ':')) - 1)";

    private final Session session;

    /** A record on its way into a case. */
    record Entry(String scope, Operation operation, int attempt, Plan plan, String error, boolean contested) {
        String position() {
            return Case.positionOf(operation, attempt);
        }

        @Nullable
        UUID order() {
            return plan.reason().standsForItsKey() ? operation.order() : null;
        }

        @Nullable
        Long publishDelay() {
            return plan.reason() == Reason.HELD || operation.position() == null ? null : 0L;
        }
    }

    CaseTable(Session session) {
        this.session = session;
    }

    void open(Entry entry, Original original) {
        Operation operation = entry.operation();
        Plan plan = entry.plan();
        session.update(
                """
                INSERT INTO dedup_case (scope, first_position, reason, key_hash, key_label, key_source, message_id,
                    fingerprint, fingerprint_method, attempt, error, contested, order_hash, asks_left, tries_left,
                    kept, record_key, record_value, record_headers, due_ms, publish_ms, opened_ms, version)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?, {now} + ?, {now}, 1)
                """,
                entry.scope(),
                entry.position(),
                plan.reason(),
                operation.hash(),
                operation.key().label(),
                operation.key().source(),
                operation.messageId(),
                operation.fingerprint().digest(),
                operation.fingerprint().method(),
                entry.attempt(),
                entry.error(),
                entry.contested(),
                entry.order(),
                plan.asksLeft(),
                plan.triesLeft(),
                original.kept(),
                original.key(),
                original.value(),
                Json.write(original.headers()),
                plan.delayMillis(),
                entry.publishDelay());
        long id = session.number(
                "SELECT id FROM dedup_case WHERE scope = ? AND first_position = ?", entry.scope(), entry.position());
        note(id, parked(entry));
    }

    /** Parks a record in the case that its position already has, open or closed. */
    void reopen(StoredCase stored, Entry entry) {
        Operation operation = entry.operation();
        Plan plan = entry.plan();
        change(
                stored,
                """
                reason = ?, key_hash = ?, key_label = ?, key_source = ?, fingerprint = ?, fingerprint_method = ?,
                attempt = ?, error = ?, contested = ?, order_hash = ?, asks_left = ?, tries_left = ?,
                due_ms = {now} + ?, publish_ms = {now} + ?, closed_ms = NULL
                """,
                plan.reason(),
                operation.hash(),
                operation.key().label(),
                operation.key().source(),
                operation.fingerprint().digest(),
                operation.fingerprint().method(),
                entry.attempt(),
                entry.error(),
                entry.contested() || stored.view().contested(),
                entry.order(),
                plan.asksLeft(),
                plan.triesLeft(),
                plan.delayMillis(),
                entry.publishDelay());
        if (stored.order() != null && entry.order() == null) {
            wakeOldest(stored.order());
        }
        note(stored.id(), parked(entry));
    }

    private static Remark parked(Entry entry) {
        return Remark.byEngine("parked as " + entry.plan().reason(), entry.error());
    }

    void keep(long id, Original original) {
        session.update(
                "UPDATE dedup_case SET kept = ?, record_key = ?, record_value = ?, record_headers = ?"
                        + " WHERE id = ? AND closed_ms IS NULL",
                original.kept(),
                original.key(),
                original.value(),
                Json.write(original.headers()),
                id);
    }

    void setKey(long id, Operation operation) {
        session.update(
                "UPDATE dedup_case SET key_hash = ?, key_label = ?, key_source = ?, fingerprint = ?, fingerprint_method = ?"
                        + " WHERE id = ? AND closed_ms IS NULL",
                operation.hash(),
                operation.key().label(),
                operation.key().source(),
                operation.fingerprint().digest(),
                operation.fingerprint().method(),
                id);
    }

    /** Lets a decision on an earlier view of the case see that it comes second. */
    void countDecision(long id) {
        session.update("UPDATE dedup_case SET decisions = decisions + 1 WHERE id = ?", id);
    }

    void plan(StoredCase stored, Plan plan) {
        change(
                stored,
                "reason = ?, asks_left = ?, tries_left = ?, due_ms = {now} + ?",
                plan.reason(),
                plan.asksLeft(),
                plan.triesLeft(),
                plan.delayMillis());
    }

    /** Leaves a record that has failed its last try to a person, and publishes it again. */
    void giveUp(StoredCase stored, int attempt, String error) {
        Reason reason = stored.reason() == Reason.HELD ? Reason.FAILED : stored.reason();
        change(
                stored,
                "reason = ?, attempt = ?, error = ?, tries_left = 0, due_ms = NULL, publish_ms = {now}",
                reason,
                attempt,
                error);
        note(stored.id(), Remark.byEngine("parked as " + reason, error));
    }

    /** Turns an UNKNOWN case into one that may run. A call has nothing to run: its caller's next retry does that. */
    void clearOfDoubt(StoredCase stored, int asksLeft, int triesLeft, Remark remark) {
        if (stored.view().isCall()) {
            close(stored, remark);
            return;
        }
        change(
                stored,
                "reason = 'FAILED', contested = ?, asks_left = ?, tries_left = ?, due_ms = {now}",
                false,
                asksLeft,
                triesLeft);
        note(stored.id(), remark);
    }

    /** Makes the worker's claim and an operator's decision exclude each other. */
    void fence(StoredCase stored) {
        change(stored, "closed_ms = NULL");
    }

    /**
     * Closes a case, and erases its bytes and its exceptions' messages, which quote them. One that others may wait
     * behind stays due: the worker wakes the next only after this has committed, so that a record being held at this
     * very moment is not missed.
     */
    void close(StoredCase stored, Remark remark) {
        change(stored, """
                closed_ms = {now}, due_ms = {now} + ?, asks_left = 0, tries_left = 0, contested = ?,
                kept = 'ERASED', record_key = NULL, record_value = NULL, record_headers = NULL, error =\s""" + WITHOUT_MESSAGE.formatted("error"), stored.order() == null ? null : 0L, false);
        // By id, because InnoDB would lock the gap behind a range of events, where other cases add theirs.
        List<Long> quoting = session.query("""
                SELECT id FROM dedup_case_event
                WHERE case_id = ? AND note LIKE '%:%' AND (action LIKE 'parked as %' OR action IN ('failed', 'cannot tell'))
                """, (row, n) -> row.getLong(1), stored.id());
        if (!quoting.isEmpty()) {
            session.update(
                    "UPDATE dedup_case_event SET note = " + WITHOUT_MESSAGE.formatted("note") + " WHERE id IN (?)",
                    quoting);
        }
        note(stored.id(), remark);
    }

    /** Closes the cases that stand for a key which has been settled. A contested one is left for its person. */
    void closeAll(UUID key, Remark remark) {
        for (StoredCase stored : session.caseQueries().lockOpen(key)) {
            if ((stored.reason() == Reason.UNKNOWN || stored.reason() == Reason.FAILED)
                    && !stored.view().contested()) {
                close(stored, remark);
            }
        }
    }

    /** Lets the next in line run, and takes the closed case out of the line. */
    void leaveOrder(StoredCase closed) {
        change(closed, "due_ms = NULL, order_hash = NULL");
        if (closed.order() != null) {
            wakeOldest(closed.order());
        }
    }

    /** The new version stops a worker that is about to put the case to sleep on an outdated view. */
    private void wakeOldest(UUID order) {
        List<StoredCase> first = session.caseQueries().inOrder(order, 1);
        List<StoredCase> withCopies = first.isEmpty()
                ? first
                : session.caseQueries()
                        .where(
                                "key_hash = ? AND order_hash = ? AND closed_ms IS NULL",
                                first.get(0).view().key().hash(),
                                order);
        for (StoredCase oldest : withCopies) {
            if (oldest.hasWork()) {
                session.update("""
                        UPDATE dedup_case SET due_ms = {now}, version = version + 1
                        WHERE id = ? AND closed_ms IS NULL AND (due_ms IS NULL OR due_ms <= {now})
                        """, oldest.id());
            }
        }
    }

    /** Takes a case for publishing, until the given time is over. */
    boolean takeToPublish(long id, Duration time) {
        return 1
                == session.update(
                        "UPDATE dedup_case SET publish_ms = {now} + ? WHERE id = ? AND publish_ms <= {now}",
                        time.toMillis(),
                        id);
    }

    /** A case that was parked again since it was taken is due again, and stays so. */
    void published(List<Long> ids) {
        session.update("UPDATE dedup_case SET publish_ms = NULL WHERE id IN (?) AND publish_ms > {now}", ids);
    }

    void publishAgainIn(List<Long> ids, Duration delay) {
        session.update("UPDATE dedup_case SET publish_ms = {now} + ? WHERE id IN (?)", delay.toMillis(), ids);
    }

    void note(long id, Remark remark) {
        session.update(
                "INSERT INTO dedup_case_event (case_id, at_ms, actor, action, note) VALUES (?, {now}, ?, ?, ?)",
                id,
                Text.line(remark.actor(), 200),
                remark.action(),
                Text.line(remark.note(), 1000));
    }

    private void change(StoredCase stored, String assignments, @Nullable Object... values) {
        List<@Nullable Object> arguments = new ArrayList<>(Arrays.asList(values));
        Collections.addAll(arguments, stored.id(), stored.version());
        LostRace.unless(1
                == session.update(
                        "UPDATE dedup_case SET " + assignments + ", version = version + 1 WHERE id = ? AND version = ?",
                        arguments.toArray()));
    }
}
