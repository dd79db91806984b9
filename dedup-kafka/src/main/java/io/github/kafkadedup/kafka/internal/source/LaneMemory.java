package io.github.kafkadedup.kafka.internal.source;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** One budget for the records that wait in the lanes of all scopes. Each scope has an equal share, so none waits for another. */
final class LaneMemory {
    private final long bytes = Math.min(64 << 20, Runtime.getRuntime().maxMemory() / 16);
    private final Set<Object> scopes = ConcurrentHashMap.newKeySet();

    void join(Object scope) {
        scopes.add(scope);
    }

    void leave(Object scope) {
        scopes.remove(scope);
    }

    long share() {
        return bytes / Math.max(1, scopes.size());
    }
}
