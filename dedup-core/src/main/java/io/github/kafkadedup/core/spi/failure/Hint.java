package io.github.kafkadedup.core.spi.failure;

import java.util.List;
import java.util.stream.Stream;

/** What the library knows about a failure of the work that its exception does not say. It goes into the failure's case. */
public final class Hint extends RuntimeException {
    private Hint(String text) {
        super(text, null, false, false);
    }

    /** An exception that is thrown again and again gets each hint once. */
    public static void add(Throwable failure, String text) {
        if (Stream.of(failure.getSuppressed()).noneMatch(known -> text.equals(known.getMessage()))) {
            failure.addSuppressed(new Hint(text));
        }
    }

    static List<String> of(List<Throwable> chain) {
        return chain.stream()
                .flatMap(cause -> Stream.of(cause.getSuppressed()))
                .filter(Hint.class::isInstance)
                .map(hint -> String.valueOf(hint.getMessage()))
                .toList();
    }
}
