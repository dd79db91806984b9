package io.github.kafkadedup.kafka.internal.cluster;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** Kafka clients that scopes with equal settings share. Each is made on first use, and closed when nobody wants it. */
public final class SharedClients<T> {
    private final Function<Map<String, Object>, T> maker;
    private final java.util.function.Consumer<T> closer;
    private final Map<Share, Map<String, Object>> wanted = new HashMap<>();
    private final Map<Map<String, Object>, T> made = new HashMap<>();

    public SharedClients(Function<Map<String, Object>, T> maker, java.util.function.Consumer<T> closer) {
        this.maker = maker;
        this.closer = closer;
    }

    /** One scope's use of a client. */
    public final class Share {
        private boolean closed;

        public T get(Map<String, Object> settings) {
            synchronized (SharedClients.this) {
                if (closed) {
                    throw new KafkaException("The scope is closed");
                }
                discardIfUnwanted(wanted.put(this, settings));
                return made.computeIfAbsent(settings, maker);
            }
        }

        /** Closes the client for all its users. The next use makes another. */
        public void discard(Map<String, Object> settings) {
            SharedClients.this.discard(settings);
        }

        public void close() {
            synchronized (SharedClients.this) {
                closed = true;
                discardIfUnwanted(wanted.remove(this));
            }
        }
    }

    private void discardIfUnwanted(@Nullable Map<String, Object> settings) {
        if (settings != null && !wanted.containsValue(settings)) {
            discard(settings);
        }
    }

    private synchronized void discard(Map<String, Object> settings) {
        T old = made.remove(settings);
        if (old != null) {
            closer.accept(old);
        }
    }
}
