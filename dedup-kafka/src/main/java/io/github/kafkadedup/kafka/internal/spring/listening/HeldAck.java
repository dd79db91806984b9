package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.kafka.internal.source.Nacked;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.support.Acknowledgment;

/** Holds back what a listener acknowledges until its transaction has committed. */
final class HeldAck implements Acknowledgment {
    private @Nullable Acknowledgment target;
    private boolean holding;
    private boolean acknowledged;
    private @Nullable Nacked nacked;

    /** Without a target, as in a replay or ahead of the record's turn, it only takes notes. */
    HeldAck(@Nullable Acknowledgment target) {
        this.target = target;
    }

    static @Nullable HeldAck of(@Nullable Acknowledgment target) {
        return target == null ? null : new HeldAck(target);
    }

    synchronized void aim(@Nullable Acknowledgment target) {
        this.target = target;
    }

    /** Begins a run of the listener, and forgets what a rolled-back one said. */
    synchronized void hold() {
        holding = true;
        acknowledged = false;
        nacked = null;
    }

    synchronized @Nullable Nacked nacked() {
        return nacked;
    }

    synchronized void throwIfNacked() {
        if (nacked != null) {
            throw nacked;
        }
    }

    /**
     * Stops holding back. A settled record is acknowledged if its listener did so, or had no chance to. What comes
     * later, from the listener's own threads or from an error handler, goes straight through.
     */
    synchronized void finish(boolean settled, boolean listenerRan) {
        holding = false;
        if (settled && (acknowledged || !listenerRan)) {
            acknowledge();
        }
    }

    @Override
    public synchronized void acknowledge() {
        if (holding || target == null) {
            acknowledged = true;
        } else {
            target.acknowledge();
        }
    }

    /** The listener's indexes are not the container's, and by the time this is passed on all of the batch is done. */
    @Override
    public void acknowledge(int index) {
        acknowledge();
    }

    @Override
    public synchronized void nack(Duration sleep) {
        if (holding || target == null) {
            nacked = new Nacked(0, sleep);
        } else {
            target.nack(sleep);
        }
    }

    @Override
    public synchronized void nack(int index, Duration sleep) {
        if (holding || target == null) {
            nacked = new Nacked(index, sleep);
        } else {
            target.nack(index, sleep);
        }
    }
}
