package io.github.kafkadedup.core;

import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.content.Partition;
import java.util.Map;

/** A stand-in for a consumer group on the one partition of {@link Records}. Without a name, there is no group. */
final class Group implements Offsets {
    static final Partition PARTITION = new Partition("topic", 0);

    private final String name;
    volatile Committed committed;
    volatile long end;

    Group(String name) {
        this.name = name;
    }

    @Override
    public String group(String topic) {
        return name;
    }

    @Override
    public boolean mayRead(Partition partition) {
        return true;
    }

    @Override
    public Map<Partition, Committed> committed() {
        return committed == null ? Map.of() : Map.of(PARTITION, committed);
    }

    @Override
    public Map<Partition, Extent> extents(Long millis) {
        return Map.of(PARTITION, new Extent(0, millis == null ? end : 0, end));
    }
}
