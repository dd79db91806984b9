package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Tables;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Whose turn it is among the open cases of one Kafka key. */
record HeldQueue(Tables tables) {
    /**
     * A copy may take the place of a first that cannot run. If the first can, a held copy keeps its own place, which tells
     * whether a tombstone behind it was sent again too.
     */
    boolean hasToWait(StoredCase stored) {
        StoredCase first = firstOfItsKey(stored);
        return first != null
                && first.id() < stored.id()
                && (!first.isOfSameOperation(stored)
                        || (stored.reason() == Reason.HELD && first.state().isPending()));
    }

    /**
     * Sees to the next case before the closed one leaves, so that a crash in between leaves something due. A held record
     * is taken straight away if there is a taker, and is then returned.
     */
    @Nullable
    StoredCase leave(StoredCase closed, @Nullable UnaryOperator<StoredCase> taker) {
        StoredCase first = firstOfItsKey(closed);
        if (first != null && first.id() == closed.id()) {
            // It is still open: a contest outlasts a success, and a correction may have come meanwhile.
            return null;
        }
        StoredCase taken =
                first != null && taker != null && waitsOnlyForItsTurn(first) ? tryToTake(first, taker) : null;
        if (taken == null) {
            tables.turns().wakeFirst(first);
        }
        // One that was open when it was read, and is in no queue, did not stay due.
        if (closed.order() != null || !closed.state().open()) {
            try {
                tables.turns().leaveOrder(closed.id());
            } catch (InboxException e) {
                // The closed case stays due, and leaves later. Nobody else would run the taken one within its lease.
                if (taken == null) {
                    throw e;
                }
            }
        }
        return taken;
    }

    private static boolean waitsOnlyForItsTurn(StoredCase first) {
        return first.reason() == Reason.HELD
                && first.state().isPending()
                && first.view().due() == null;
    }

    private static @Nullable StoredCase tryToTake(StoredCase first, UnaryOperator<StoredCase> taker) {
        try {
            return taker.apply(first);
        } catch (LostRace changedMeanwhile) {
            return null;
        }
    }

    private @Nullable StoredCase firstOfItsKey(StoredCase stored) {
        return stored.order() == null ? null : tables.caseQueries().firstInOrder(stored.order());
    }
}
