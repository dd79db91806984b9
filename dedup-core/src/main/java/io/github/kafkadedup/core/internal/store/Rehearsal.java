package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.RollBack;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * Tries, at start-up, the statements that are otherwise first sent around an outside call. If a filter or a missing permission
 * refused one there, each record would end in doubt.
 */
public final class Rehearsal {
    private static final String SCOPE = "?";

    private Rehearsal() {}

    /** Nothing of it is kept. */
    public static void run(Store store) {
        try {
            Store.tryUnlessBusy(() -> store.inTransaction(Rehearsal::rehearse));
        } catch (RollBack asWanted) {
            // All have run.
        }
    }

    private static void rehearse(Tables tables) {
        List<Claim> claims = Stream.generate(() -> Key.of(SCOPE, KeySource.BUSINESS_KEY, List.of(UUID.randomUUID())))
                .limit(2)
                .map(key -> new Claim(0, Operation.ofCall(key, Fingerprint.NONE), null, 1, 0))
                .toList();
        List<UUID> keys = claims.stream().map(Claim::hash).toList();
        Duration lease = Duration.ofSeconds(1);
        tables.inbox().claim(claims, new InboxTable.Terms(SCOPE, InboxTransition.CLAIM, lease.toMillis(), true));
        StepEntry step = new StepEntry(1, SCOPE, StepEntry.Stage.STARTED, 1, StepEntry.OnDoubt.PERSON, false, null);
        List<StepTable.Row> rows =
                keys.stream().map(key -> new StepTable.Row(key, step)).toList();
        tables.steps().begin(rows);
        tables.steps().finish(rows.subList(0, 1));
        tables.leases().addSignsOfLife(claims, lease);
        tables.runs().writeProof(keys.get(0));
        tables.runs().delete(keys.subList(0, 1));
        tables.hooks().expect(SCOPE, keys, lease);
        tables.hooks().end(keys);
        tables.sending().take(keys, 1, lease);
        tables.sending().release(keys, 1);
        tables.inbox().succeed(claims);
        tables.steps().delete(keys);
        tables.session().tryToPrepareCommit("UPDATE dedup_inbox SET owner = NULL WHERE key_hash = ?", keys.get(0));
        throw new RollBack();
    }
}
