package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.internal.store.KeySearch;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.List;

/** Looks for keys by a piece of their text, the latest first and for a short time, however many the scope has. */
public record PartialSearch(KeySearch search, String scope, List<String> words, int most) {
    private static final int KEYS_AT_A_TIME = 10_000;
    private static final Duration TIME = Duration.ofMillis(300);

    /** Adds what it finds, and returns the time back to which it has looked, or 0 if it has seen every key. */
    public long backFrom(long before, List<KeyStatus> found) {
        Moment end = Moment.in(TIME);
        long reached = before;
        do {
            long from = search.timeOfKeysBack(scope, reached, KEYS_AT_A_TIME);
            found.addAll(search.keysWithWords(scope, words, from, reached, most - found.size()));
            reached = from;
        } while (reached > 0 && found.size() < most && !end.hasCome());
        return reached;
    }
}
