package io.github.kafkadedup.core.key;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Hasher;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import net.jqwik.api.Assume;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;

class KeyTest {
    private static UUID key(Object... parts) {
        return Key.of("charge", KeySource.BUSINESS_KEY, List.of(parts)).hash();
    }

    /** Worked out apart from this code, from the format in the architecture page. They may never change. */
    @Test
    void derivationMatchesTheGoldenVectors() {
        assertThat(key("acme", 1042)).hasToString("d429cc4c-3962-843c-ae31-6eceec88d8a1");
        assertThat(Key.of("points", KeySource.MESSAGE_ID, List.of("m-1")).hash())
                .hasToString("999a0480-3d39-8d73-bef1-4f9f539df8db");
        assertThat(Key.ofPosition("points", "orders/3/17/1700000000000").hash())
                .hasToString("21ccf6b7-b4f7-89ed-b093-52c083e5442a");
        assertThat(Key.of("points", KeySource.MESSAGE_ID, List.of(new byte[] {-1, 0}))
                        .hash())
                .hasToString("1b99f29d-1d80-88c2-9fb5-529df920a726");
        assertThat(key("Zoë 😀", new BigDecimal("12.50"))).hasToString("debc636e-a048-815f-ae4c-06c502d1e593");
        byte[] digest = new Fingerprinter(List.of(), List.of(), "")
                .digest(new Content("{\"b\": \"x\", \"a\": [1.0, true, null], \"c\": null}"), new Hasher());
        assertThat(HexFormat.of().formatHex(digest))
                .isEqualTo("29bc023531f2a433d11a170f4b5e6ae0458d28f877462f4acfdf5f77db112051");
    }

    @Property(seed = "1", tries = 3000)
    void partsNeverRunIntoEachOther(
            @ForAll @Size(max = 3)
                    List<@Chars({'a', 'A', ' ', '|', '\0', '?', '\uD800'}) @StringLength(max = 2) String> one,
            @ForAll @Size(max = 3)
                    List<@Chars({'a', 'A', ' ', '|', '\0', '?', '\uD800'}) @StringLength(max = 2) String> other) {
        assertThat(key(one.toArray()).equals(key(other.toArray()))).isEqualTo(one.equals(other));
    }

    @Property(seed = "2")
    void aNumberIsTheSamePartInEveryType(@ForAll long number) {
        String text = Long.toString(number);
        assertThat(List.of(
                        key(text),
                        key(text.getBytes(UTF_8)),
                        key(BigInteger.valueOf(number)),
                        key(new BigDecimal(text + ".00"))))
                .containsOnly(key(number));
    }

    @Property(seed = "3")
    void neighbouringNumbersAreNeverRoundedTogether(@ForAll long number) {
        KeyExpression id = new KeyExpression("id", List.of());
        Object read = id.evaluate(new Content("{\"id\": " + number + ".0}"), name -> null);
        assertThat(key(read)).isEqualTo(key(number)).isNotEqualTo(key(number + 1));
    }

    @Property(seed = "4")
    void aLabelIsOneShortPrintableLine(@ForAll @StringLength(max = 400) String part) {
        assertThat(Key.label(List.of(part))).hasSizeLessThanOrEqualTo(200).doesNotContainPattern("[\\p{Cc}\\p{Cs}]");
    }

    @Property(seed = "5")
    void differentBytesGiveDifferentKeysEvenWhereTheyAreNoText(@ForAll byte[] one, @ForAll byte[] other) {
        Assume.that(!Arrays.equals(one, other));
        assertThat(key((Object) one)).isNotEqualTo(key((Object) other));
    }

    @Test
    void scopesAndSourcesNeverMeet() {
        assertThat(List.of(
                        key("7"),
                        Key.of("refund", KeySource.BUSINESS_KEY, List.of("7")).hash(),
                        Key.of("charge", KeySource.MESSAGE_ID, List.of("7")).hash(),
                        Key.ofPosition("charge", "7").hash()))
                .doesNotHaveDuplicates();
    }

    @Test
    void valueTypesCountAsTheirText() {
        UUID id = UUID.randomUUID();
        assertThat(key(id, LocalDate.of(2026, 1, 2), KeySource.NONE, true))
                .isEqualTo(key(id.toString(), "2026-01-02", "NONE", "true"));
    }

    @Test
    void nullEmptyAndBlankPartsAreMissing() {
        assertThat(Arrays.asList(null, "", " \t", new byte[0])).allMatch(Key::isMissing);
        assertThat(List.of(0, false, "null")).noneMatch(Key::isMissing);
    }
}
