package io.github.kafkadedup.core.key;

import io.github.kafkadedup.core.spi.content.Text;
import org.jspecify.annotations.Nullable;

/**
 * One thing in which two records differ.
 *
 * @param field such as {@code items[2].price}, {@code header type} or {@code Kafka key}
 * @param first the first record's value, cut short, or null where it has none
 * @param second the same for the later record
 * @param ignore the entry in {@code ignore} that leaves it out, or null where none can
 */
public record Difference(
        String field,
        @Nullable String first,
        @Nullable String second,
        @Nullable String ignore) {
    /** What stands as the field where two records came on different topics. */
    public static final String TOPIC = "topic";

    private static final int LONGEST = 300;

    /** Makes the producer's text fit to show. */
    public Difference {
        field = Text.line(field, LONGEST);
        first = first == null ? null : Text.line(first, LONGEST);
        second = second == null ? null : Text.line(second, LONGEST);
    }

    /** Returns what it has in common with the same difference of other records: its ignore, or else its field in brackets. */
    public String name() {
        return ignore != null ? ignore : "(" + field + ")";
    }
}
