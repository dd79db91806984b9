package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.attempt.LeaseKeeper;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.parking.Doubts;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.ErasedRows;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens the case for a lease that has run out and that no delivery has come back to: an attempt's, or that of its hooks. */
public record ExpiredLeaseSweeper(
        ScopeSettings scope, Store store, LeaseKeeper leases, Doubts doubts, CaseOpener opener) {
    private static final Logger LOG = LoggerFactory.getLogger(ExpiredLeaseSweeper.class);
    private static final int AT_A_TIME = 10_000;

    public boolean round() {
        leases.retryUnrecordedOutcomes(key -> true);
        List<InboxTable.Labelled> expired = store.tables().inbox().expired(scope.name(), AT_A_TIME);
        // One that cannot be opened holds back the later ones of its own sequence, and no others.
        Map<Object, RuntimeException> stuck = new HashMap<>();
        for (InboxTable.Labelled lease : expired) {
            Position position = lease.row().position();
            Object sequence = position == null ? lease.row().hash() : position.inPartition();
            try {

                if (!stuck.containsKey(sequence) && !doubts.failIfCertain(lease.row())) {
                    doubts.expire(operation(lease), lease.row());
                }
            } catch (LostRace e) {
                LOG.debug("Somebody else has come back to key {}", lease.row().hash());
            } catch (RuntimeException e) {
                stuck.put(sequence, e);
            }
        }
        if (!stuck.isEmpty()) {
            throw stuck.values().iterator().next();
        }
        return expired.size() == AT_A_TIME;
    }

    public boolean roundOfHooks() {
        List<UUID> overdue = store.tables().hooks().overdue(scope.name());
        RuntimeException stuck = null;
        for (UUID key : overdue) {
            try {
                InboxTable.Labelled row = store.tables().inbox().labelled(key);
                if (row == null || row.label().equals(ErasedRows.ERASED)) {
                    store.tables().hooks().end(List.of(key));
                } else {
                    opener.hooksNotEnded(operation(row), null);
                }
            } catch (LostRace e) {
                LOG.debug("The hooks of key {} have just ended", key);
            } catch (RuntimeException e) {
                stuck = e;
            }
        }
        if (stuck != null) {
            throw stuck;
        }
        return !overdue.isEmpty();
    }

    private Operation operation(InboxTable.Labelled lease) {
        InboxRow row = lease.row();
        Position position = row.position();
        RecordSource source = scope.source();
        Operation call = lease.asCall(scope.spec().keySource());
        if (position == null || source == null) {
            return call;
        }
        // The owner may have died in a replay, of a record that its source has long dropped.
        StoredCase known = store.tables().caseQueries().at(scope.name(), position);
        RecordSource.Fetched record = known != null && known.view().kept().hasBytes()
                ? new RecordSource.Fetched(
                        Original.NONE, known.order(), known.view().messageId())
                : source.fetch(position, lease.tenant());
        return Operation.ofRecord(
                        call.key(), row.fingerprint(), position, record.order(), record.messageId(), record::original)
                .ofTenant(lease.tenant());
    }
}
