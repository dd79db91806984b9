package io.github.kafkadedup.core;

import io.github.kafkadedup.core.internal.attempt.RunningAttempt;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** The operation that the calling thread is running or reconciling. */
public final class Delivery {
    private final RunningAttempt running;

    private Delivery(RunningAttempt running) {
        this.running = running;
    }

    /**
     * Returns the running delivery.
     *
     * @throws IllegalStateException outside deduplicated work, or in a batch of several, where {@link #batch} answers
     */
    public static Delivery current() {
        List<Delivery> running = batch();
        Assert.state(running.size() == 1, "A batch has a delivery for each record: use Delivery.batch()");
        return running.get(0);
    }

    /** Returns one delivery for each record that a batch listener was given, in the same order. */
    public static List<Delivery> batch() {
        return RunningAttempt.onThisThread().stream().map(Delivery::new).toList();
    }

    /** Returns a UUID that is the same for every copy and attempt of this operation, to hand downstream. */
    public String key() {
        return running.operation().hash().toString();
    }

    /** Returns the operation's tenant, or null in a scope without tenants. */
    public @Nullable String tenant() {
        return running.operation().tenant();
    }

    /** Returns the number of this attempt, from 1. A reconciler sees the number of the attempt in doubt. */
    public int attempt() {
        return running.attempt();
    }

    /** Tells whether the record comes from a case instead of from its source. */
    public boolean isReplay() {
        return running.operation().isReplay();
    }

    /**
     * Tells, without asking the database, whether this attempt may still make outside calls. It turns false for good
     * when the lease of {@code EXTERNAL} work runs out. The work should then stop; it ends in doubt however it ends.
     * Any thread may ask.
     */
    public boolean hasClaim() {
        return running.hasClaim().getAsBoolean();
    }

    /**
     * Stops work that has lost its claim.
     *
     * @throws LeaseExpiredException unless {@link #hasClaim}
     */
    public void requireClaim() {
        if (!hasClaim()) {
            throw new LeaseExpiredException();
        }
    }
}
