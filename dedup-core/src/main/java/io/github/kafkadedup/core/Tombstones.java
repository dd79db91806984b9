package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.TombstoneTable.Deletion;
import io.github.kafkadedup.core.key.Position;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Tells a re-sent tombstone from a new one, by the record in front of it.
 *
 * <p>A producer sends delete, tombstone, insert, and after a restart all three again. The business key shows that the
 * second delete and insert are copies, but a tombstone has none, and would remove the inserted row. So a tombstone that
 * follows a copy of a record from before the last tombstone does not run. It may still be a real one, so it is parked,
 * and its case closes when the copy of the insert arrives.
 *
 * <p>An instance serves one poll, and remembers what it has read.
 */
final class Tombstones {
    enum Kind {
        NEW,
        /** A copy or not, nothing has come since the last one for it to delete. */
        IDLE,
        DOUBTFUL
    }

    private final ScopeContext scope;
    private final Map<UUID, Optional<Deletion>> known = new HashMap<>();

    Tombstones(ScopeContext scope) {
        this.scope = scope;
    }

    void load(List<Operation> operations) {
        Set<UUID> unread = new HashSet<>();
        for (Operation operation : operations) {
            UUID subject = operation.traits().subject();
            if (subject != null && !known.containsKey(subject)) {
                unread.add(subject);
            }
        }
        if (!unread.isEmpty()) {
            List<Map.Entry<UUID, Deletion>> found =
                    scope.database().run(session -> new TombstoneTable(session).read(unread));
            unread.forEach(subject -> known.put(subject, Optional.empty()));
            found.forEach(each -> known.put(each.getKey(), Optional.of(each.getValue())));
        }
    }

    /** Takes note of a record that is about to run, to be held or to be skipped. Any but a tombstone is NEW. */
    Kind observe(Operation operation, @Nullable Row row) {
        UUID subject = operation.traits().subject();
        if (subject == null) {
            return Kind.NEW;
        }
        load(List.of(operation));
        Deletion last = known.getOrDefault(subject, Optional.empty()).orElse(null);
        if (operation.traits().tombstone()) {
            return row == null || row.state() == State.FAILED ? judge(subject, last, position(operation)) : Kind.NEW;
        }
        if (last != null) {
            follow(subject, last, operation, row);
        }
        return Kind.NEW;
    }

    private Kind judge(UUID subject, @Nullable Deletion last, Position here) {
        Position staleCopy = last == null ? null : last.staleCopy();
        // A batch that has rolled back comes again, so the copy that was noted may stand behind this tombstone.
        boolean followsCopy = staleCopy != null && staleCopy.precedes(here);
        if (last != null && followsCopy && !last.tombstone().equals(here)) {
            return last.refilled() ? Kind.DOUBTFUL : Kind.IDLE;
        }
        write(subject, last, new Deletion(here, false, followsCopy ? null : staleCopy), false);
        return Kind.NEW;
    }

    private void follow(UUID subject, Deletion last, Operation operation, @Nullable Row row) {
        boolean resent = row != null && !row.isAt(operation.position());
        Position first = row == null ? null : Position.parseOrNull(row.position());
        boolean stale = resent && (first == null || !last.tombstone().precedes(first));
        boolean runs = row == null || row.state() == State.FAILED;
        write(
                subject,
                last,
                new Deletion(last.tombstone(), last.refilled() || runs, stale ? position(operation) : null),
                resent && !stale);
    }

    private void write(UUID subject, @Nullable Deletion last, Deletion next, boolean provesCopies) {
        if (next.equals(last)) {
            return;
        }
        known.remove(subject);
        scope.database().inTransaction(session -> {
            new TombstoneTable(session).write(scope.name(), subject, next);
            if (provesCopies) {
                Remark remark =
                        Remark.byEngine("closed", "It was a copy, since what followed the first was sent again too");
                session.caseQueries()
                        .lockOpen(subject)
                        .forEach(doubtful -> session.cases().close(doubtful, remark));
            }
        });
        known.put(subject, Optional.of(next));
    }

    private static Position position(Operation operation) {
        return Position.parse(requireNonNull(operation.position()));
    }
}
