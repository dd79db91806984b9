package io.github.kafkadedup.kafka.internal.cluster;

import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A client or deserializer that is made on first use, and made anew when the settings behind it have changed. */
public final class RemadeOnChange<S, T> implements AutoCloseable {
    private final Supplier<S> settings;
    private final Function<S, T> maker;
    private final Consumer<T> closer;
    private @Nullable S madeFrom;
    private @Nullable T made;

    public RemadeOnChange(Supplier<S> settings, Function<S, T> maker, Consumer<T> closer) {
        this.settings = settings;
        this.maker = maker;
        this.closer = closer;
    }

    public synchronized T get() {
        S now = settings.get();
        if (made == null || !now.equals(madeFrom)) {
            close();
            made = maker.apply(now);
            madeFrom = now;
        }
        return made;
    }

    /** Closes what there is. The next use makes another. */
    @Override
    public synchronized void close() {
        T old = made;
        made = null;
        if (old != null) {
            closer.accept(old);
        }
    }
}
