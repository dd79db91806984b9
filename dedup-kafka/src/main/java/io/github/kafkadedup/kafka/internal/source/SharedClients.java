package io.github.kafkadedup.kafka.internal.source;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Kafka clients that scopes with equal settings share. Each is made on first use, and closed when nobody wants it. */
final class SharedClients<T> implements AutoCloseable {
    private final Function<Map<String, Object>, T> maker;
    private final java.util.function.Consumer<T> closer;
    private final Map<Object, Map<String, Object>> wanted = new HashMap<>();
    private final Map<Map<String, Object>, T> made = new HashMap<>();

    SharedClients(Function<Map<String, Object>, T> maker, java.util.function.Consumer<T> closer) {
        this.maker = maker;
        this.closer = closer;
    }

    synchronized T get(Object user, Map<String, Object> settings) {
        Map<String, Object> before = wanted.put(user, settings);
        if (before != null && !wanted.containsValue(before)) {
            discard(before);
        }
        return made.computeIfAbsent(settings, maker);
    }

    /** Closes the client for all its users. The next use makes another. */
    synchronized void discard(Map<String, Object> settings) {
        T old = made.remove(settings);
        if (old != null) {
            closer.accept(old);
        }
    }

    @Override
    public synchronized void close() {
        List.copyOf(made.keySet()).forEach(this::discard);
    }
}
