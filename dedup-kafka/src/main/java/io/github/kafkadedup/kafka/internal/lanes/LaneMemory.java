package io.github.kafkadedup.kafka.internal.lanes;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** One budget for the records that wait in the lanes of all scopes. Each scope has an equal share, so none waits for another. */
public final class LaneMemory {
    private final long bytes = Math.min(64 << 20, Runtime.getRuntime().maxMemory() / 16);
    private final Set<Object> scopes = ConcurrentHashMap.newKeySet();

    public void join(Object scope) {
        scopes.add(scope);
    }

    public void leave(Object scope) {
        scopes.remove(scope);
    }

    public long share() {
        return bytes / Math.max(1, scopes.size());
    }
}
