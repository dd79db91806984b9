package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.LookUp;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;

/** A look at the inbox that also reads, in the same statement, the rows of this instance's witnesses. */
public record WitnessedLookUp(
        ScopeSettings scope, Store store, Witnesses witnesses, LossWatch losses, SteadyClock clock) {
    /** Throws {@link LostRace} if one is missing. */
    public LookUp of(List<Operation> operations) {
        if (scope.source() == null) {
            return store.tables().lookUp(scope.name(), operations, List.of());
        }
        Moment sentAt = clock.now();
        List<Witness> keys = witnesses.all().stream()
                .filter(each -> each.kind() == Witness.Kind.KEY)
                .toList();
        long epoch = losses.rules().timeline().epoch();
        List<UUID> ids = keys.stream().map(Witness::id).toList();
        LookUp found = store.tables().lookUp(scope.name(), operations, ids);
        Map<UUID, Integer> versions = new HashMap<>();
        ids.stream()
                .map(found.rows()::get)
                .filter(Objects::nonNull)
                .forEach(row -> versions.put(row.hash(), Witness.of(row).version()));
        if (found.epoch() != epoch || !keys.stream().allMatch(each -> each.isIn(versions))) {
            witnesses.noteMissing();
            throw LostRace.happened();
        }
        witnesses.noteChecked(keys, each -> true);
        witnesses.noteWhole(sentAt);
        found.rows().values().stream()
                .filter(row -> row.isFinal() && !versions.containsKey(row.hash()))
                .max(Comparator.comparingLong(InboxRow::changedMillis))
                .ifPresent(row -> witnesses.noteSeen(Witness.of(row)));
        return found;
    }

    public void noteSeen(StoredCase stored) {
        witnesses.noteSeen(Witness.of(stored));
    }
}
