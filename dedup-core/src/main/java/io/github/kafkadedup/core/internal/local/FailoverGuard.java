package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;

/**
 * Keeps a write that was decided on one database from being made on its successor. A thread looks at the inbox, waits for
 * a connection, and gets one to the standby without any error. Its record would then overtake those that the standby lacks.
 * Only a write that comes so long behind the last contact that a failover fits between pays for a read.
 */
public final class FailoverGuard {
    private final Witnesses witnesses;
    private final long epoch;
    // From before the transaction, so that its snapshot has them.
    private final List<Witness> before;
    private long writes;
    private Moment sentAt;

    public FailoverGuard(Witnesses witnesses) {
        this.witnesses = witnesses;
        epoch = witnesses.epoch();
        writes = witnesses.writes();
        before = witnesses.all();
        sentAt = witnesses.clock.now();
    }

    /** Throws {@link LostRace} if the database may have gone back since the claim's look. */
    public void confirm(Claim claim, Supplier<Tables> tables) {
        LostRace.unless(claim.lookMillis() >= witnesses.epoch());
        confirm(tables);
    }

    /** Called once the write has its connection. */
    public void confirm(Supplier<Tables> tables) {
        LostRace.unless(epoch == witnesses.epoch());
        if (!witnesses.areFresh() && !before.isEmpty()) {
            Map<UUID, Integer> found = tables.get().timelines().find(witnesses.scope, before);
            if (!before.stream().allMatch(each -> each.isIn(found))) {
                witnesses.noteMissing();
                throw LostRace.happened();
            }
        }
    }

    public void beforeLastWrite() {
        sentAt = witnesses.clock.now();
    }

    /** A commit shows that nothing of its own is lost. It speaks for the writes of other threads only while those are fresh. */
    public void committed(Claim claim, int version) {
        committed(Witness.ofKey(claim.hash(), version, claim.lookMillis()));
    }

    public void committed(Witness written) {
        if (witnesses.areFresh() || witnesses.writes() == writes) {
            witnesses.noteWhole(sentAt);
        }
        witnesses.noteWritten(written);
        writes++;
    }
}
