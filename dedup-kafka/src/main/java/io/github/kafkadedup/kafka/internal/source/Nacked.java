package io.github.kafkadedup.kafka.internal.source;

import java.time.Duration;

/** A listener's {@code nack}, as the failure that rolls its work back. The record comes again, and spends no try. */
public final class Nacked extends RuntimeException {
    public final int index;
    public final Duration sleep;

    public Nacked(int index, Duration sleep) {
        super("The listener called nack", null, false, false);
        this.index = index;
        this.sleep = sleep;
    }
}
