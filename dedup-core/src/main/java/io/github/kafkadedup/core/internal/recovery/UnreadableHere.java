package io.github.kafkadedup.core.internal.recovery;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The records that this instance has itself failed to read since it started. Its start-up is no hope for those. */
public final class UnreadableHere {
    private static final int MOST = 100_000;

    private final Set<String> positions = ConcurrentHashMap.newKeySet();
    private volatile boolean wanted = true;

    public void add(String position) {
        if (wanted && positions.size() < MOST) {
            positions.add(position);
        }
    }

    public boolean contains(String position) {
        return positions.contains(position);
    }

    public void stopRemembering() {
        wanted = false;
        positions.clear();
    }
}
