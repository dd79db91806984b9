package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.internal.store.KeySearch;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.key.Text;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** The keys that somebody may mean who types a key as they have seen it: in a log, a table or a ticket. */
public final class KeySpellings {
    private static final List<String> SEPARATORS = List.of("\\s*\\|\\s*", "\\s+", "\\s*,\\s*", "\\s*;\\s*", "/", ":");
    private static final Pattern SPACES = Pattern.compile("\\s+");
    private static final int MOST_SPACES = 20;
    private static final int LONGEST_LABEL = 200;

    private KeySpellings() {}

    /** Returns for each key the stored ones that it means: as it was given, or only if there is none, read in other ways. */
    public static List<Set<UUID>> lookUp(KeySearch search, String scope, List<List<String>> keys) {
        List<List<Set<UUID>>> candidates =
                keys.stream().map(parts -> candidates(scope, parts)).toList();
        List<String> labels =
                keys.stream().map(parts -> Key.label(parts).strip()).toList();
        // An id that was cut short for its label could be another's.
        List<String> whole = labels.stream()
                .filter(label -> label.length() < LONGEST_LABEL - 1)
                .toList();
        for (Map.Entry<String, UUID> ofCase : search.ofCases(scope, whole)) {
            IntStream.range(0, keys.size())
                    .filter(i -> labels.get(i).equals(ofCase.getKey()))
                    .forEach(i -> candidates.get(i).get(0).add(ofCase.getValue()));
        }
        List<Set<UUID>> found =
                keys.stream().<Set<UUID>>map(unused -> new HashSet<>()).toList();
        for (int reading : new int[] {0, 1}) {
            List<Integer> open = IntStream.range(0, keys.size())
                    .filter(i -> found.get(i).isEmpty())
                    .boxed()
                    .toList();
            Set<UUID> known = search.known(
                    scope,
                    open.stream()
                            .flatMap(i -> candidates.get(i).get(reading).stream())
                            .toList());
            open.forEach(i -> candidates.get(i).get(reading).stream()
                    .filter(known::contains)
                    .forEach(found.get(i)::add));
        }
        return found;
    }

    private static List<Set<UUID>> candidates(String scope, List<String> parts) {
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
        List<String> words = Stream.of(Text.line(text, LONGEST_LABEL).split("[\\s|]+", -1))
                .filter(word -> !word.isEmpty())
                .toList();
        Assert.isTrue(!words.isEmpty(), "Give a piece of a key to look for");
        return words;
    }
}
