package io.github.kafkadedup.core.operator;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.key.Difference;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Why a record is a CONFLICT. It is stored as JSON.
 *
 * @param firstPosition where the record stood that used the key first, or null if that was a call or is not known
 * @param first that record, which has no bytes if it was gone or erased before the comparison
 */
public record Conflict(@Nullable String firstPosition, Original first, List<Difference> differences) {
    private static final int LONGEST_NAMES = 500;
    private static final String BETWEEN = ", ";

    /** Returns the names of the differences in one line, by which conflicts are grouped. */
    public String names() {
        String names =
                differences.stream().map(Difference::name).distinct().sorted().collect(Collectors.joining(BETWEEN));
        return names.length() <= LONGEST_NAMES ? names : "(many fields)";
    }

    /** Tells whether the two records differ in nothing but their topics, as after a mirror has renamed one. */
    public boolean differsOnlyInTopic() {
        return differences.size() == 1
                && differences.get(0).field().equals(Difference.TOPIC)
                && differences.get(0).ignore() == null;
    }

    /** Returns what {@code ignore} must gain so that conflicts with these {@link #names} are duplicates, or nothing if it cannot. */
    public static List<String> cure(String names) {
        return names.isEmpty() || names.contains("(") ? List.of() : List.of(names.split(BETWEEN, -1));
    }
}
