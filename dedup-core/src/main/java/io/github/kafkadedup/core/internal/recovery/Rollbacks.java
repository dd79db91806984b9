package io.github.kafkadedup.core.internal.recovery;

import io.github.kafkadedup.core.spi.Operation;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** What a scope remembers of transactions that rolled back through no failure that could be blamed on a record. */
public final class Rollbacks {
    private static final int FREE_DEFERRALS = 3;
    private static final int MOST_REMEMBERED = 10_000;

    private final Set<UUID> groupsToSplit = ConcurrentHashMap.newKeySet();
    private final Map<UUID, Integer> sqlErrors = new ConcurrentHashMap<>();

    /** Has the group that begins with this key go record by record when it comes again. */
    public void splitGroup(UUID firstKey) {
        groupsToSplit.add(firstKey);
    }

    public boolean takeSplit(List<Operation> operations) {
        return !groupsToSplit.isEmpty() && operations.stream().anyMatch(each -> groupsToSplit.remove(each.hash()));
    }

    /** Counts a lost connection, a deadlock or a lock time-out in a record's work, and tells whether it is still free. */
    public boolean isFree(UUID key) {
        if (sqlErrors.size() > MOST_REMEMBERED) {
            sqlErrors.clear();
        }
        return sqlErrors.merge(key, 1, Integer::sum) <= FREE_DEFERRALS;
    }
}
