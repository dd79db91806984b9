package io.github.kafkadedup.core.key;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.compare.Differences;
import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DifferencesTest {
    private static List<Difference> between(String first, String second, String... ignore) {
        Differences differences = new Differences(true);
        new Fingerprinter(List.of(ignore), List.of(String.class), "").compare(bytes(first), bytes(second), differences);
        return differences.list();
    }

    private static byte[] bytes(String json) {
        return json.replace('\'', '"').getBytes(UTF_8);
    }

    @Test
    void whatAFingerprintDoesNotCountIsNoDifference() {
        assertThat(between("{'a': 1.0, 'b': null, 'at': 1, 'c': 'x'}", "{'c': 'y', 'a': 1, 'at': 2}", "at"))
                .containsExactly(new Difference("c", "\"x\"", "\"y\"", "c"));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "{'m': {'at': 1}, 'n': 1}|{'m': {'at': 2}}|m.at, n",
                "{'items': [{'p': 1}, {'p': 2}]}|{'items': [{'p': 3}, {'p': 4}]}|items.p",
                "{'items': [1]}|{'items': [1, 2]}|items",
                "{'a': '1'}|{'a': 1}|a"
            })
    void theCureMakesTheTwoAlike(String first, String second, String names) {
        Conflict conflict = new Conflict(null, Original.NONE, between(first, second));

        assertThat(conflict.names()).isEqualTo(names);
        assertThat(between(first, second, Conflict.cure(names).toArray(String[]::new)))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {"one|two", "[1]|[2]", "{'a.b': 1, 'c': 1}|{'a.b': 2, 'c': 2}", "{'*': 1}|{'*': 2}"})
    void noCureIsOfferedThatIgnoreCannotSay(String first, String second) {
        assertThat(between(first, second)).isNotEmpty();
        assertThat(Conflict.cure(new Conflict(null, Original.NONE, between(first, second)).names()))
                .isEmpty();
    }

    @Test
    void tenThousandDifferencesGiveAShortListAndNoCure() {
        String wide =
                IntStream.range(0, 10_000).mapToObj(i -> "'f" + i + "': X").collect(Collectors.joining(",", "{", "}"));

        List<Difference> found = between(wide.replace('X', '1'), wide.replace('X', '2'));

        assertThat(found).hasSize(51);
        assertThat(Conflict.cure(new Conflict(null, Original.NONE, found).names()))
                .isEmpty();
    }
}
