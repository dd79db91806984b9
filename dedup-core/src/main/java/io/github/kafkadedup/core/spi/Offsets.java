package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.spi.content.Partition;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What the broker knows of the consumer groups that feed a scope. Asking for offsets throws while it is away. */
public interface Offsets {
    /** Returns the group that reads the topic for this scope, or null if there is none. */
    @Nullable
    String group(String topic);

    /** Tells whether some consumer here can get it. One that names its partitions may leave out the others. */
    boolean mayRead(Partition partition);

    Map<Partition, Committed> committed();

    /** Returns all partitions of the scope's topics. Takes a time to look up, or null. */
    Map<Partition, Extent> extents(@Nullable Long millis);

    record Committed(long offset, String metadata) {}

    /**
     * The records that a partition has.
     *
     * @param since the first that is no older than the given time, or the end
     */
    record Extent(long first, long since, long end) {}
}
