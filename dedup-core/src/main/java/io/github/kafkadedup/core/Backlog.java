package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;

/**
 * The open cases of one scope.
 *
 * @param unpublished how many cases have yet to reach the compensation topic
 * @param relayLag the age of the oldest of those
 */
public record Backlog(String scope, List<Count> open, long unpublished, Duration relayLag) {
    /** The open cases with one reason. */
    public record Count(Reason reason, long cases, Duration oldest) {}

    public long count(Reason reason) {
        return open.stream()
                .filter(count -> count.reason() == reason)
                .mapToLong(Count::cases)
                .sum();
    }

    public long total() {
        return open.stream().mapToLong(Count::cases).sum();
    }

    public Duration oldest() {
        return open.stream().map(Count::oldest).max(Comparator.naturalOrder()).orElse(Duration.ZERO);
    }
}
