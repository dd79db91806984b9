package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.local.DatabaseLog;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.internal.transaction.EnteredTenant;
import io.github.kafkadedup.core.internal.transaction.TenantAway;
import io.github.kafkadedup.core.spi.Operation;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** What follows when a transaction fails through the database, and what a scope remembers of that. */
public final class DatabaseFailures {
    private static final int FREE_DEFERRALS = 3;
    private static final int MOST_REMEMBERED = 10_000;

    private final Tables tables;
    private final DatabaseLog log;
    private final Outages outages;
    private final Set<UUID> groupsToSplit = ConcurrentHashMap.newKeySet();
    private final Map<UUID, Integer> sqlErrors = new ConcurrentHashMap<>();

    public DatabaseFailures(Tables tables, DatabaseLog log, Outages outages) {
        this.tables = tables;
        this.log = log;
        this.outages = outages;
    }

    /** Decides what follows when the claims could not be written, or the database failed under them. */
    void defer(Attempt attempt, Throwable failure) {
        Trouble trouble = Trouble.of(failure);
        boolean alone = attempt.claims.size() == 1;
        if (failure instanceof EnteredTenant.Refused) {
            attempt.cursor.decide(attempt.first().index(), new Outcome.Failed<>(failure));
        } else if (failure instanceof TenantAway elsewhere) {
            log.tenantAway(attempt.tenant(), elsewhere);
            attempt.defer(Outcome.Obstacle.TENANT_AWAY);
        } else if (trouble == Trouble.LOST_RACE || (!attempt.hasStarted() && alone && trouble == Trouble.DEADLOCK)) {
            attempt.cursor.lostRace(attempt.first().index());
        } else if (!trouble.isBusy()) {
            log.away(failure);
            attempt.defer(Outcome.Obstacle.DATABASE_AWAY);
        } else if (alone) {
            attempt.defer(Outcome.Obstacle.BUSY);
        } else {
            attempt.cursor.goOneByOne();
        }
    }

    /** Counts a failure of a record's SQL, and tells whether it now counts as the record's. Else it could be deferred for ever. */
    boolean countAgainst(Claim claim) {
        if (takeFreeDeferral(claim.hash())
                && !outages.of(claim.operation().tenant()).isOn()) {
            return false;
        }
        try {
            // A commit whose answer was lost may have gone through.
            InboxRow row = tables.inbox().read(claim.hash());
            return row == null || !row.isFinal();
        } catch (InboxException away) {
            return false;
        }
    }

    /** Counts a lost connection, a deadlock or a lock time-out at a key, and returns false once it has had too many. */
    boolean takeFreeDeferral(UUID key) {
        if (sqlErrors.size() > MOST_REMEMBERED) {
            sqlErrors.clear();
        }
        return sqlErrors.merge(key, 1, Integer::sum) <= FREE_DEFERRALS;
    }

    /** Has the attempt's group go record by record when it comes again. */
    void splitGroup(Attempt attempt) {
        groupsToSplit.add(attempt.first().hash());
    }

    boolean takeSplit(List<Operation> operations) {
        return !groupsToSplit.isEmpty() && operations.stream().anyMatch(each -> groupsToSplit.remove(each.hash()));
    }
}
