package io.github.kafkadedup.core.internal.parking;

import io.github.kafkadedup.core.internal.rules.DeliveryRules.Handling;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.TombstoneRules;
import io.github.kafkadedup.core.internal.rules.TombstoneRules.Deletion;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Applies the {@link TombstoneRules} to the records of one poll, and remembers what it has read. */
public final class Tombstones {
    private final String scope;
    private final Store store;
    private final Map<UUID, Optional<Deletion>> known = new ConcurrentHashMap<>();

    public Tombstones(String scope, Store store) {
        this.scope = scope;
        this.store = store;
    }

    public void load(List<Operation> operations) {
        Set<UUID> unread = new HashSet<>();
        for (Operation operation : operations) {
            UUID subject = operation.traits().subject();
            if (subject != null && !known.containsKey(subject)) {
                unread.add(subject);
            }
        }
        if (!unread.isEmpty()) {
            List<Map.Entry<UUID, Deletion>> found = store.tables().tombstones().read(unread);
            unread.forEach(subject -> known.put(subject, Optional.empty()));
            found.forEach(each -> known.put(each.getKey(), Optional.of(each.getValue())));
        }
    }

    /** Takes note of a record, given what is about to be done with it. */
    public TombstoneRules.Kind observe(Operation operation, @Nullable InboxRow row, Handling handling) {
        UUID subject = operation.traits().subject();
        if (subject == null || !handling.takesItsPlace()) {
            return TombstoneRules.Kind.NEW;
        }
        load(List.of(operation));
        Deletion last = known.getOrDefault(subject, Optional.empty()).orElse(null);
        TombstoneRules.Finding finding = TombstoneRules.observe(operation, row, handling, last);
        Deletion next = finding.next();
        if (next != null && (finding.provesCopies() || !next.equals(last))) {
            known.remove(subject);
            store.inTransaction(tables -> {
                tables.tombstones().write(scope, operation.tenant(), subject, next);
                if (finding.provesCopies()) {
                    closeCasesInFront(tables, subject, operation.recordPosition());
                }
            });
            known.put(subject, Optional.of(next));
        }
        return finding.kind();
    }

    private static void closeCasesInFront(Tables tables, UUID subject, Position proof) {
        HistoryEntry history =
                HistoryEntry.byEngine("closed", "It was a copy, since what followed the first was sent again too");
        tables.caseQueries().lockOpen(subject).stream()
                .filter(doubtful -> doubtful.recordPosition().precedes(proof))
                .forEach(doubtful -> tables.cases().close(doubtful, history));
    }
}
