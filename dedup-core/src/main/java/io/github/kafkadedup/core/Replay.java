package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.KeySource;
import org.jspecify.annotations.Nullable;

/** One run of a case's record, which an adapter decodes and hands back. For adapters. */
public final class Replay {
    private final Engine engine;
    private final StoredCase taken;
    private final Original original;
    private final @Nullable Row doubtful;
    private @Nullable Outcome<Object> outcome;
    private @Nullable Operation nowReadable;

    Replay(Engine engine, StoredCase taken, Original original, @Nullable Row doubtful) {
        this.engine = engine;
        this.taken = taken;
        this.original = original;
        this.doubtful = doubtful;
    }

    public Case parked() {
        return taken.view();
    }

    public Original original() {
        return original;
    }

    /** Runs the decoded record, or asks its reconciler. */
    public Outcome<Object> run(Operation decoded, Work work) {
        Case parked = parked();
        // The stored key stands, unless the record could not be read when it was parked.
        boolean unread = parked.reason().standsForItsKey() && parked.key().source() == KeySource.NONE;
        Operation operation = new Operation(
                unread ? decoded.key() : parked.replayKey(),
                decoded.fingerprint(),
                parked.position(),
                decoded.order(),
                decoded.messageId(),
                () -> original,
                // A person has let a CONFLICT or NO_KEY record run, so nothing about its key is doubted again.
                parked.reason().standsForItsKey() ? decoded.traits() : Operation.Traits.NONE,
                this);
        nowReadable = unread ? operation : null;
        boolean otherKafkaKey = taken.order() != null
                && decoded.order() != null
                && !taken.order().equals(decoded.order());
        if (original.kept() == Original.Kept.IN_HAND
                && (otherKafkaKey || taken.fingerprint().contradicts(decoded.fingerprint()))) {
            outcome = new Outcome.Failed<>(new IllegalStateException(
                    "The original bytes are gone, and the copy that was kept does not read as the same content"));
        } else {
            outcome = doubtful != null
                    ? engine.reconcile(operation, doubtful, work)
                    : engine.deliver(operation, work, null);
        }
        return outcome;
    }

    /** Reports that the record, now that it can be read, turned out to belong to another scope. */
    public void deliveredElsewhere(Outcome<Object> there) {
        outcome = there.isSettled() ? new Outcome.Duplicate<>(null, false) : there;
    }

    /** Returns the operation of a record that could not be read when it was parked, and now could. */
    @Nullable
    Operation nowReadable() {
        return nowReadable;
    }

    StoredCase taken() {
        return taken;
    }

    @Nullable
    Outcome<Object> outcome() {
        return outcome;
    }
}
