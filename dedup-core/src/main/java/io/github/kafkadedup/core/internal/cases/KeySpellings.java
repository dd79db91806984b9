package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Text;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** The keys that somebody may mean who types a key as they have seen it: in a log, a table or a ticket. */
public final class KeySpellings {
    private static final List<String> SEPARATORS = List.of("\\s*\\|\\s*", "\\s+", "\\s*,\\s*", "\\s*;\\s*", "/", ":");
    private static final Pattern SPACES = Pattern.compile("\\s+");
    private static final int MOST_SPACES = 20;

    private KeySpellings() {}

    /** Returns the parts as they were given, if anything has that key, and only otherwise other readings of them. */
    public static List<Set<UUID>> candidates(String scope, List<String> parts) {
        String text = String.join(" ", parts).strip();
        Set<UUID> asGiven = hashes(scope, parts);
        if (text.matches("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}")) {
            asGiven.add(UUID.fromString(text));
        }
        Set<UUID> others = hashes(scope, List.of(text));
        SEPARATORS.forEach(separator -> others.addAll(hashes(scope, List.of(text.split(separator, -1)))));
        // One of two parts may have spaces of its own.
        SPACES.matcher(text)
                .results()
                .limit(MOST_SPACES)
                .forEach(space -> others.addAll(
                        hashes(scope, List.of(text.substring(0, space.start()), text.substring(space.end())))));
        return List.of(asGiven, others);
    }

    private static Set<UUID> hashes(String scope, List<String> parts) {
        return Stream.of(KeySource.values())
                .map(source -> Key.of(scope, source, parts).hash())
                .collect(Collectors.toCollection(HashSet::new));
    }

    /** Returns the words of the text, spelt as in a label. */
    public static List<String> words(String text) {
        List<String> words = Stream.of(Text.line(text, 200).split("[\\s|]+", -1))
                .filter(word -> !word.isEmpty())
                .toList();
        Assert.isTrue(!words.isEmpty(), "Give a piece of a key to look for");
        return words;
    }
}
