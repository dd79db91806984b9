package io.github.kafkadedup.core.internal.admin;

import io.github.kafkadedup.core.internal.store.KeySearch;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.content.Text;
import java.util.HashMap;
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

    /** Returns the stored keys that one may mean: as it was given and as a case's message id, or else read in other ways. */
    public static Set<UUID> lookUp(KeySearch search, String scope, List<String> parts) {
        List<Set<UUID>> readings = readings(search, scope, List.of(parts)).get(0);
        Set<UUID> found = new HashSet<>(readings.get(0));
        found.addAll(readings.get(1));
        return found.isEmpty() ? readings.get(2) : found;
    }

    /** Returns for each key the stored ones of its first reading that has any. It refuses a guess between several. */
    public static List<Set<UUID>> lookUpForCertain(KeySearch search, String scope, List<List<String>> keys) {
        List<List<Set<UUID>>> all = readings(search, scope, keys);
        return IntStream.range(0, keys.size())
                .mapToObj(i -> {
                    List<Set<UUID>> readings = all.get(i);
                    Set<UUID> first = readings.stream()
                            .filter(found -> !found.isEmpty())
                            .findFirst()
                            .orElse(Set.of());
                    Assert.isTrue(
                            first.size() < 2 || !readings.get(0).isEmpty(),
                            () -> "'" + Key.label(keys.get(i)) + "' could mean " + first.size()
                                    + " keys. Find them, and give each by its hash or in its parts");
                    return first;
                })
                .toList();
    }

    /** Returns for each key what is stored under it as given, under it as a case's message id or position, and under its other spellings. */
    private static List<List<Set<UUID>>> readings(KeySearch search, String scope, List<List<String>> keys) {
        List<List<Set<UUID>>> candidates =
                keys.stream().map(parts -> candidates(scope, parts)).toList();
        Set<UUID> known = search.known(
                scope,
                candidates.stream()
                        .flatMap(List::stream)
                        .flatMap(Set::stream)
                        .distinct()
                        .toList());
        candidates.forEach(ofOne -> ofOne.forEach(hashes -> hashes.retainAll(known)));
        List<String> labels =
                keys.stream().map(parts -> Key.label(parts).strip()).toList();
        Map<String, Set<UUID>> ofCases = new HashMap<>();
        // An id that was cut short for its label could be another's.
        search.ofCases(
                        scope,
                        labels.stream()
                                .filter(label -> label.length() < LONGEST_LABEL - 1)
                                .toList())
                .forEach(found -> ofCases.computeIfAbsent(found.getKey(), unused -> new HashSet<>())
                        .add(found.getValue()));
        return IntStream.range(0, keys.size())
                .mapToObj(i -> List.of(
                        candidates.get(i).get(0),
                        ofCases.getOrDefault(labels.get(i), Set.of()),
                        candidates.get(i).get(1)))
                .toList();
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
