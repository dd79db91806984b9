package io.github.kafkadedup.core;

import java.util.List;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;
import org.springframework.util.Assert;

/** The operation that the calling thread is running or reconciling. */
public final class Delivery {
    private static final ThreadLocal<@Nullable List<Delivery>> RUNNING = new ThreadLocal<>();

    private final UUID key;
    private final int attempt;
    private final boolean replay;
    private final BooleanSupplier claim;

    Delivery(Operation operation, int attempt, BooleanSupplier claim) {
        this.claim = claim;
        this.key = operation.key().hash();
        this.attempt = attempt;
        this.replay = operation.replayOf() != null;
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
        List<Delivery> running = RUNNING.get();
        if (running == null) {
            throw new IllegalStateException("No deduplicated work is running on this thread");
        }
        return running;
    }

    /** Returns a UUID that is the same for every copy and attempt of this operation, to hand downstream. */
    public String key() {
        return key.toString();
    }

    /** Returns the number of this attempt, from 1. A reconciler sees the number of the attempt in doubt. */
    public int attempt() {
        return attempt;
    }

    /** Tells whether the record comes from a case instead of from its source. */
    public boolean isReplay() {
        return replay;
    }

    /**
     * Tells, without asking the database, whether this attempt may still make outside calls. It turns false for good
     * when the lease of {@code EXTERNAL} work runs out. The work should then stop; it ends in doubt however it ends.
     * Any thread may ask.
     */
    public boolean hasClaim() {
        return claim.getAsBoolean();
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

    /** Code that runs as a delivery. */
    interface Body<T> {
        @Nullable
        T run() throws Throwable;
    }

    static <T> @Nullable T during(String scope, List<Delivery> deliveries, Body<T> body) throws Throwable {
        List<Delivery> outer = RUNNING.get();
        RUNNING.set(deliveries);
        MDC.put("dedup.scope", scope);
        MDC.put("dedup.key", deliveries.size() == 1 ? deliveries.get(0).key() : "batch");
        try {
            return body.run();
        } finally {
            RUNNING.set(outer);
            MDC.remove("dedup.scope");
            MDC.remove("dedup.key");
        }
    }
}
