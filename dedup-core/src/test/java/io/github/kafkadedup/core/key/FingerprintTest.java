package io.github.kafkadedup.core.key;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Hasher;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.AlphaChars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class FingerprintTest {
    public record Order(String id, BigDecimal amount, String note, Set<String> tags) {}

    private static long digest(Object payload, String... ignore) {
        return new Fingerprinter(List.of(ignore), List.of(), "")
                .fingerprint(new Content(payload), new Hasher())
                .digest();
    }

    @Property(seed = "1", tries = 300)
    void aPlainNumberIsReadAsTheSameWithAnExponent(
            @ForAll short digits,
            @ForAll @IntRange(min = 0, max = 6) int scale,
            @ForAll @IntRange(min = 0, max = 3) int zeros) {
        String plain = BigDecimal.valueOf(digits, scale).setScale(scale + zeros).toPlainString();

        assertThat(digest("[" + plain + "]"))
                .isEqualTo(digest("[" + digits + "e-" + scale + "]"))
                .isNotEqualTo(digest("[" + (digits + 1) + "e-" + scale + "]"));
        assertThat(digest("[-0." + "0".repeat(1 + zeros) + ",-0]")).isEqualTo(digest("[0,0]"));
    }

    @Property(seed = "1", tries = 300)
    void fieldOrderWhiteSpaceNumberSpellingAndNullsDoNotMatter(
            @ForAll @Size(min = 1, max = 8) Map<@AlphaChars @StringLength(min = 1, max = 5) String, Integer> fields,
            @ForAll Random random) {
        List<String> plain = new ArrayList<>();
        List<String> respelt = new ArrayList<>(List.of("\"_\": null"));
        fields.forEach((name, value) -> {
            plain.add("\"" + name + "\":" + value);
            respelt.add(" \"" + name + "\" :\n" + value + ".0e0");
        });
        Collections.shuffle(respelt, random);
        String json = "{" + String.join(",", plain) + "}";

        assertThat(digest(("{" + String.join(",", respelt) + "}").getBytes(UTF_8)))
                .isEqualTo(digest(json))
                .isEqualTo(digest(fields));
        assertThat(digest(json.replaceFirst("}", ",\"_\":0}"))).isNotEqualTo(digest(json));
    }

    @Test
    void aBeanCountsAsItsJsonTreeAndItsSetsHaveNoOrder() {
        Order order = new Order("7", new BigDecimal("1.50"), null, new LinkedHashSet<>(List.of("b", "a")));
        assertThat(digest(order)).isEqualTo(digest("{\"tags\":[\"a\",\"b\"],\"amount\":1.5,\"id\":\"7\"}"));
    }

    @Test
    void whatDiffersIsNoticed() {
        assertThat(Stream.of(
                                null,
                                "",
                                "{}",
                                "[]",
                                "[1,2]",
                                "[2,1]",
                                "[null]",
                                "[\"null\"]",
                                "[1]",
                                "[\"1\"]",
                                "[[1]]",
                                "1.0",
                                "1.00",
                                "{\"a\":1}",
                                "{\"a\":2,\"a\":1}",
                                "{\"a\":1} x",
                                "[9007199254740993]",
                                "[9007199254740992]")
                        .map(payload -> digest(payload)))
                .doesNotHaveDuplicates();
    }

    @Test
    void ignoredPathsReachIntoObjectsAndLists() {
        String[] ignore = {"sentAt", "lines.trace"};
        long first = digest("{\"sentAt\":1,\"lines\":[{\"sku\":1,\"trace\":1}],\"trace\":1}", ignore);
        assertThat(digest("{\"sentAt\":2,\"lines\":[{\"sku\":1,\"trace\":2}],\"trace\":1}", ignore))
                .isEqualTo(first);
        assertThat(digest("{\"sentAt\":1,\"lines\":[{\"sku\":1,\"trace\":1}],\"trace\":2}", ignore))
                .isNotEqualTo(first);
    }

    @Test
    void fingerprintsMadeInAnotherWayContradictNothing() {
        BiFunction<Fingerprinter, String, Fingerprint> of =
                (way, json) -> way.fingerprint(new Content(json), new Hasher());
        Fingerprinter usual = new Fingerprinter(List.of(), List.of(String.class), "");
        Fingerprint stored = of.apply(usual, "[1]");

        assertThat(stored.contradicts(of.apply(usual, "[2]"))).isTrue();
        assertThat(List.of(
                        new Fingerprinter(List.of("x"), List.of(String.class), ""),
                        new Fingerprinter(List.of("*"), List.of(String.class), ""),
                        new Fingerprinter(List.of(), List.of(Order.class), "")))
                .noneMatch(way -> stored.contradicts(of.apply(way, "[2]")));
    }

    static Stream<String> hostileValues() {
        return Stream.of(
                "[".repeat(400_000) + "]".repeat(400_000),
                "9".repeat(900_000),
                "1e99999999999",
                "[" + "0,".repeat(600_000) + "0]");
    }

    @ParameterizedTest(name = "value {index}")
    @MethodSource("hostileValues")
    void jsonTooCostlyToCanonicaliseCountsAsBytesAndStillGivesItsKey(String value) {
        String json = "{\"junk\":" + value + ",\"id\":7}";

        assertThat(digest(json)).isEqualTo(digest(json.getBytes(UTF_8))).isNotEqualTo(digest(json + " "));
        assertThat(new KeyExpression("id", List.of()).evaluate(new Content(json), name -> null))
                .isEqualTo(7);
    }

    @Test
    void aHugeExponentIsNeverSpeltOut() {
        assertThat(digest("[1e999999999]")).isEqualTo(digest("[10e999999998]"));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "id = 1|may only read",
                "T(java.lang.System).exit(1)|may only read",
                "#nope|only knows",
                "id +|is not an expression",
                "idd|no public property 'idd'"
            })
    void aBadExpressionIsRefusedWithItsFault(String expression, String fault) {
        assertThatThrownBy(() -> new KeyExpression(expression, List.of("#key")).checkAgainst(Order.class))
                .hasMessageContaining(fault);
    }
}
