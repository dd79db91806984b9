package io.github.kafkadedup.kafka.internal.lanes;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The records of one partition that are in memory and not settled, in the order of their arrival. The first of them is
 * where the partition's offset stands, so what has finished behind it takes no room.
 */
public final class PartitionBacklog {
    private final Map<Object, Place> unsettled = new LinkedHashMap<>();
    private @Nullable OffsetAndMetadata end;
    private long bytes;
    private volatile boolean paused;
    private volatile boolean dropped;

    private record Place(OffsetAndMetadata offset, long bytes) {}

    public synchronized void add(Object task, OffsetAndMetadata offset, long size) {
        unsettled.put(task, new Place(offset, size));
        bytes += size;
    }

    /** Notes that everything in front of this offset has arrived. */
    public synchronized void reach(OffsetAndMetadata next) {
        end = next;
    }

    synchronized void settle(Object task) {
        bytes -= requireNonNull(unsettled.remove(task)).bytes();
    }

    /** Returns the offset that may be committed, or null if nothing has arrived. */
    public synchronized @Nullable OffsetAndMetadata settledUpTo() {
        return unsettled.isEmpty() ? end : unsettled.values().iterator().next().offset();
    }

    public synchronized long bytes() {
        return bytes;
    }

    /** Tells whether the application has paused the partition, so that none of its records may start. */
    boolean isPaused() {
        return paused;
    }

    void setPaused(boolean paused) {
        this.paused = paused;
    }

    /** Tells whether the consumer has given the partition up. */
    boolean isDropped() {
        return dropped;
    }

    void drop() {
        dropped = true;
    }
}
