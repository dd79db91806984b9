package io.github.kafkadedup.core.internal.parking;

import java.util.function.Supplier;

/** The source cannot be asked just now. */
public final class SourceAway extends RuntimeException {
    private SourceAway(RuntimeException cause) {
        super(cause);
    }

    public static <T> T asking(Supplier<T> question) {
        try {
            return question.get();
        } catch (RuntimeException e) {
            throw new SourceAway(e);
        }
    }
}
