package io.github.kafkadedup.core.internal.purge;

import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.store.ExpiredRows;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One pass over what a scope no longer has to remember, a small batch at a time. Rows that are PROCESSING or UNKNOWN,
 * have an open case, or whose record can still come, stay.
 */
public final class Purge {
    private static final int BATCH = 1000;

    private final Store store;
    private final String scope;
    private final long before;
    private final Predicate<Position> stillInSource;
    private final Deque<State> states = new ArrayDeque<>(List.of(State.SUCCEEDED, State.DISCARDED, State.FAILED));
    // Skips the old rows that have to stay, and the dead index entries of those already gone.
    private long from;
    private int sparedAtFrom;
    private long afterCase;
    private long rows;
    private long cases;
    private long spared;

    public Purge(Store store, String scope, Duration retention, Predicate<Position> stillInSource) {
        this.store = store;
        this.scope = scope;
        this.stillInSource = stillInSource;
        this.before = store.tables().expired().now() - retention.toMillis();
        // Written first, so that nobody takes a row that this deletes for a lost one.
        store.tables().timelines().notePurge(scope, before);
    }

    /** Deletes one batch, and tells whether there may be more. */
    public boolean step() {
        if (states.isEmpty()) {
            return deleteClosedCases()
                    || store.tables().expired().deleteTombstones(scope, before, BATCH) == BATCH
                    || store.tables().expired().deletePassed(scope, before, BATCH) == BATCH;
        }
        if (!deleteRows(states.element())) {
            states.remove();
            from = 0;
            sparedAtFrom = 0;
        }
        return true;
    }

    public long rows() {
        return rows;
    }

    public long cases() {
        return cases;
    }

    /** Tells whether the pass had to read many rows that it could not delete. */
    boolean sparedMany() {
        return spared > BATCH;
    }

    /** A broker counts retention from a record's timestamp, which its producer may have set in the future. */
    private boolean canGo(@Nullable String text) {
        Position position = Position.parseOrNull(text);
        boolean stays = position != null && (position.timestamp() >= before || stillInSource.test(position));
        spared += stays ? 1 : 0;
        return !stays;
    }

    private boolean deleteRows(State state) {
        List<ExpiredRows.OldRow> expired =
                store.tables().expired().rows(scope, state, from, sparedAtFrom, before, BATCH);
        List<UUID> keys = new ArrayList<>();
        for (ExpiredRows.OldRow row : expired) {
            // A whole batch of records can share one millisecond.
            sparedAtFrom = row.changed() == from ? sparedAtFrom : 0;
            from = row.changed();
            if (canGo(row.position())) {
                keys.add(row.key());
            } else {
                sparedAtFrom++;
            }
        }
        if (!keys.isEmpty()) {
            rows += store.tables().expired().deleteRows(keys, before);
        }

        return expired.size() == BATCH;
    }

    private boolean deleteClosedCases() {
        List<Map.Entry<Long, String>> closed = store.tables().expired().cases(scope, afterCase, before, BATCH);
        List<Long> expired = closed.stream()
                .filter(each -> canGo(each.getValue()))
                .map(Map.Entry::getKey)
                .toList();
        if (!expired.isEmpty()) {
            cases += store.transaction(tables -> tables.expired().deleteCases(expired, before));
        }
        afterCase = closed.isEmpty() ? afterCase : closed.get(closed.size() - 1).getKey();
        return closed.size() == BATCH;
    }
}
