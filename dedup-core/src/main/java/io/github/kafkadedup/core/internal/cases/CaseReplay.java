package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.NeedsPerson;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.Replay;
import io.github.kafkadedup.core.spi.Work;
import org.jspecify.annotations.Nullable;

/** Runs a case's record under the key that the case has, or asks the reconciler about its doubtful attempt. */
final class CaseReplay {
    private final ScopeEngine engine;
    private final Forwarding forwarding;
    private final Store store;
    private final StoredCase taken;
    private final Original original;
    private final @Nullable InboxRow doubtful;

    private @Nullable Operation nowReadable;

    CaseReplay(
            ScopeEngine engine,
            Forwarding forwarding,
            Store store,
            StoredCase taken,
            Original original,
            @Nullable InboxRow doubtful) {
        this.forwarding = forwarding;
        this.store = store;
        this.engine = engine;
        this.taken = taken;
        this.original = original;
        this.doubtful = doubtful;
    }

    Outcome<Object> through(RecordSource source) {
        return source.replay(new Replay(taken.view().scope(), taken.recordPosition(), original, this::run));
    }

    private Outcome<Object> run(Operation decoded, Work work) {
        Outcome<Object> elsewhere = forwarding.unlessHere(taken, decoded, work);
        if (elsewhere != null) {
            return elsewhere;
        }
        Case parked = taken.view();
        boolean sameKey =
                decoded.hash().equals(parked.key().hash()) && decoded.key().source() != KeySource.NONE;
        if (original.kept() == Original.Kept.CORRECTED && doubtful == null && !sameKey) {
            return changeKey(decoded);
        }
        // The stored key stands, unless the record could not be read when it was parked.
        boolean unread = taken.standsForItsKey() && parked.key().source() == KeySource.NONE;
        Operation operation = new Operation(
                unread ? decoded.key() : taken.replayKey(),
                decoded.fingerprint(),
                taken.position(),
                decoded.tenant(),
                decoded.order(),
                decoded.messageId(),
                decoded.recordKeyDigest(),
                () -> original,
                // A person has let a CONFLICT or NO_KEY record run, so nothing about its key is doubted again.
                taken.standsForItsKey() ? decoded.traits() : Operation.Traits.NONE,
                new Origin.Replayed(taken.id(), taken.version(), parked.opened()));
        nowReadable = unread ? operation : null;
        boolean otherKafkaKey = taken.order() != null
                && decoded.order() != null
                && !taken.order().equals(decoded.order());
        if (original.kept() == Original.Kept.IN_HAND
                && (otherKafkaKey || taken.fingerprint().contradicts(decoded.fingerprint()))) {
            return new Outcome.Failed<>(new IllegalStateException(
                    "The original bytes are gone, and the copy that was kept does not read as the same content"));
        }
        return doubtful != null ? engine.reconcile(operation, doubtful, work) : engine.deliver(operation, work);
    }

    /** The record runs in the worker's next round. */
    private Outcome<Object> changeKey(Operation decoded) {
        if (decoded.key().source() == KeySource.NONE) {
            return new Outcome.Failed<>(new NeedsPerson(
                    "The corrected record has no key. " + decoded.key().label()));
        }
        try {
            store.inTransaction(tables -> Correction.changeKey(tables.waitingAtMost(2), taken, decoded));
        } catch (NeedsPerson refusal) {
            return new Outcome.Failed<>(refusal);
        } catch (LostRace | InboxException e) {
            return new Outcome.Deferred<>(Outcome.Obstacle.BUSY);
        }
        return new Outcome.Deferred<>(Outcome.Obstacle.INPUT_CHANGED);
    }

    /** Returns the operation of a record that could not be read when it was parked, and now could. */
    @Nullable
    Operation nowReadable() {
        return nowReadable;
    }
}
