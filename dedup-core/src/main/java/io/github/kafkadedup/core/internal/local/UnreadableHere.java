package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.spi.content.Position;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The records that this instance has itself failed to read since it started. Its start-up is no hope for those. */
public final class UnreadableHere {
    private static final int MOST = 100_000;

    private final Set<Position> positions = ConcurrentHashMap.newKeySet();
    private volatile boolean wanted = true;

    public void add(Position position) {
        if (wanted && positions.size() < MOST) {
            positions.add(position);
        }
    }

    public boolean contains(@Nullable Position position) {
        return position != null && positions.contains(position);
    }

    public void stopRemembering() {
        wanted = false;
        positions.clear();
    }
}
