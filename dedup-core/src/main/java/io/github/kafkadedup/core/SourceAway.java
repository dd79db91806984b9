package io.github.kafkadedup.core;

import java.util.function.Supplier;

/** The source cannot be asked just now. */
final class SourceAway extends RuntimeException {
    private SourceAway(RuntimeException cause) {
        super(cause);
    }

    static <T> T asking(Supplier<T> question) {
        try {
            return question.get();
        } catch (RuntimeException e) {
            throw new SourceAway(e);
        }
    }
}
