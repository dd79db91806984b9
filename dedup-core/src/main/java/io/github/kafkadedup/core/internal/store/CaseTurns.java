package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements that pass the turn on among the cases of one Kafka key. */
public record CaseTurns(Session session) {
    /** Takes a closed case out of its key's queue. Until then it is due, so that somebody sees to the next. */
    public void leaveOrder(long id) {
        session.update(
                "UPDATE dedup_case SET due_ms = NULL, order_hash = NULL, version = version + 1 WHERE id = ? AND closed_ms IS NOT NULL",
                id);
    }

    /** Wakes a record that has just been held, if all in front of it closed before anybody could see it. */
    public void wakeIfFirst(UUID order) {
        StoredCase first = queries().firstInOrder(order);
        if (first != null && first.view().due() == null && first.state().hasWork()) {
            wakeFirst(first);
        }
    }

    /** Wakes the oldest open case of a Kafka key, if there is one. */
    public void wakeFirst(@Nullable StoredCase first) {
        if (first == null) {
            return;
        }
        // Another worker may be running it, and InnoDB would wait for that row although there is nothing to change.
        if (first.view().due() == null || !isDueLater(first)) {
            wake(first);
        }
        if (!first.state().isPending()) {
            wakeCopy(first);
        }
    }

    /** Lets the next copy of a case that cannot run take its place. */
    public void wakeCopy(StoredCase first) {
        StoredCase copy = first.order() == null ? null : nextCopy(first, first.order());
        if (copy != null) {
            wake(copy);
        }
    }

    /** Returns the next case of the same operation that has work, and is asleep or due. */
    private @Nullable StoredCase nextCopy(StoredCase first, UUID order) {
        String condition = "key_hash = ? AND order_hash = ? AND id > ? AND closed_ms IS NULL AND "
                + CaseQueries.HAS_WORK + " AND (due_ms IS NULL OR due_ms <= {now}) ORDER BY id LIMIT 1";
        return CollectionUtils.firstElement(
                queries().where(condition, first.view().key().hash(), order, first.id()));
    }

    /** Tells whether a worker has taken the case, or has put it off. */
    private boolean isDueLater(StoredCase stored) {
        return !queries().where("id = ? AND due_ms > {now}", stored.id()).isEmpty();
    }

    private CaseQueries queries() {
        return new CaseQueries(session);
    }

    /** The new version stops a worker that has seen the case in front still in its way, and is about to put this one to sleep. */
    private void wake(StoredCase stored) {
        if (stored.state().hasWork()) {
            session.update("""
                    UPDATE dedup_case SET due_ms = {now}, version = version + 1
                    WHERE id = ? AND closed_ms IS NULL AND (due_ms IS NULL OR due_ms <= {now})
                    """, stored.id());
        }
    }
}
