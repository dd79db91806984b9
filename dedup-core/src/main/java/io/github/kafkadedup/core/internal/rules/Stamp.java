package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.spi.Losses;
import java.util.List;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What an offset commit says of the database that it rests on. Its text is a stored format.
 *
 * @param inbox tells the scope from one of the same name in another database
 * @param origin the highest offset at which the library has first met a partition. What is in front may never have had a row
 */
public record Stamp(long inbox, long epoch, long origin, List<Witness> witnesses) {
    private static final int RADIX = Character.MAX_RADIX;
    private static final Pattern FORM = Pattern.compile(Losses.STAMP + "(-?[0-9a-z]{1,13}(?:\\.-?[0-9a-z]{1,13})*+)");

    /** Passes over whatever else the metadata has. */
    public static List<Stamp> allIn(String metadata) {
        return FORM.matcher(metadata)
                .results()
                .flatMap(found -> Stream.ofNullable(parse(found.group(1))))
                .toList();
    }

    private static @Nullable Stamp parse(String text) {
        try {
            long[] n = Stream.of(text.split("\\.", -1))
                    .mapToLong(each -> Long.parseLong(each, RADIX))
                    .toArray();
            return n.length % 4 != 3
                    ? null
                    : new Stamp(
                            n[0],
                            n[1],
                            n[2],
                            IntStream.iterate(3, i -> i < n.length, i -> i + 4)
                                    .mapToObj(i -> new Witness(
                                            n[i + 2] < 0, new UUID(n[i], n[i + 1]), (int) Math.abs(n[i + 2]), n[i + 3]))
                                    .toList());
        } catch (NumberFormatException notOurs) {
            return null;
        }
    }

    @Override
    public String toString() {
        LongStream ofWitnesses = witnesses.stream()
                .flatMapToLong(each -> LongStream.of(
                        each.id().getMostSignificantBits(),
                        each.id().getLeastSignificantBits(),
                        each.isCase() ? -each.version() : each.version(),
                        each.millis()));
        return LongStream.concat(LongStream.of(inbox, epoch, origin), ofWitnesses)
                .mapToObj(number -> Long.toString(number, RADIX))
                .collect(Collectors.joining(".", Losses.STAMP, ""));
    }
}
