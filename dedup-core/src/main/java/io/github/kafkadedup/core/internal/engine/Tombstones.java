package io.github.kafkadedup.core.internal.engine;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.internal.rules.DeliveryRules.Step;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.store.TombstoneTable.Deletion;
import io.github.kafkadedup.core.key.Position;
import io.github.kafkadedup.core.spi.Operation;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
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
    private final Map<UUID, Optional<Deletion>> known = new ConcurrentHashMap<>();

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
            List<Map.Entry<UUID, Deletion>> found = scope.tables().tombstones().read(unread);
            unread.forEach(subject -> known.put(subject, Optional.empty()));
            found.forEach(each -> known.put(each.getKey(), Optional.of(each.getValue())));
        }
    }

    /** Takes note of a record, given what is about to be done with it. Any but a tombstone is NEW. */
    Kind observe(Operation operation, @Nullable InboxRow row, Step step) {
        UUID subject = operation.traits().subject();
        if (subject == null || !step.takesItsPlace()) {
            return Kind.NEW;
        }
        load(List.of(operation));
        Deletion last = known.getOrDefault(subject, Optional.empty()).orElse(null);
        if (!operation.traits().tombstone()) {
            if (last != null) {
                follow(subject, last, operation, row, step);
            }
            return Kind.NEW;
        }
        if (step == Step.RUN || step == Step.PARK_HELD) {
            return judge(subject, last, position(operation));
        }
        // If the id names the entity, then all its tombstones are equal, and this one may still be new.
        boolean sameByWeakId = step == Step.SKIP_DONE && operation.traits().weakId();
        return sameByWeakId
                        && last != null
                        && last.refilled()
                        && last.tombstone().precedes(position(operation))
                ? Kind.DOUBTFUL
                : Kind.NEW;
    }

    private Kind judge(UUID subject, @Nullable Deletion last, Position here) {
        Position staleCopy = last == null ? null : last.staleCopy();
        // A batch that has rolled back comes again, so the copy that was noted may stand behind this tombstone.
        boolean followsCopy = staleCopy != null && staleCopy.precedes(here);
        if (last != null && followsCopy && !last.tombstone().equals(here)) {
            return last.refilled() ? Kind.DOUBTFUL : Kind.IDLE;
        }
        write(subject, last, new Deletion(here, false, followsCopy ? null : staleCopy), null);
        return Kind.NEW;
    }

    private void follow(UUID subject, Deletion last, Operation operation, @Nullable InboxRow row, Step step) {
        Position here = position(operation);
        boolean skipped = step == Step.SKIP_DONE || step == Step.SKIP_UNKNOWN;
        boolean resent = row != null && !row.isAt(operation.position());
        Position first = row == null ? null : Position.parseOrNull(row.position());
        boolean stale = resent && (first == null || !last.tombstone().precedes(first));
        // A record that is held comes by again in its turn, and replays in front of it may need what is noted.
        Position noted = last.staleCopy();
        boolean keepsNoted = noted != null && (step == Step.PARK_HELD || here.precedes(noted));
        write(
                subject,
                last,
                new Deletion(last.tombstone(), last.refilled() || !skipped, stale ? here : keepsNoted ? noted : null),
                resent && !stale && skipped ? here : null);
    }

    /** With a proof, which is a copy of what followed the last tombstone, it closes the cases in front of that. */
    private void write(UUID subject, @Nullable Deletion last, Deletion next, @Nullable Position proof) {
        if (next.equals(last) && proof == null) {
            return;
        }
        known.remove(subject);
        scope.store().inTransaction(tables -> {
            tables.tombstones().write(scope.name(), subject, next);
            if (proof != null) {
                HistoryEntry history = HistoryEntry.byEngine(
                        "closed", "It was a copy, since what followed the first was sent again too");
                tables.caseQueries().lockOpen(subject).stream()
                        .filter(doubtful ->
                                Position.parse(doubtful.view().position()).precedes(proof))
                        .forEach(doubtful -> tables.cases().close(doubtful, history));
            }
        });
        known.put(subject, Optional.of(next));
    }

    private static Position position(Operation operation) {
        return Position.parse(requireNonNull(operation.position()));
    }
}
