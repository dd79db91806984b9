package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.spi.Losses;
import java.util.Comparator;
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
    private static final int MOST_OF_A_TENANTS_DATABASE = 3;
    private static final int BITS_BEHIND_SCOPE = 48;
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
                                            n[i + 2] < 0
                                                    ? Witness.Kind.CASE
                                                    : n[i + 2] == 0 ? Witness.Kind.PASSING : Witness.Kind.KEY,
                                            new UUID(n[i], n[i + 1]),
                                            (int) Math.abs(n[i + 2]),
                                            n[i + 3]))
                                    .toList());
        } catch (NumberFormatException notOurs) {
            return null;
        }
    }

    /** Returns the number of a tenant's database. It begins with a hash of the scope, so that this knows its own among others. */
    public static long inboxOfTenants(String scope, long random) {
        return ((long) scope.hashCode() << BITS_BEHIND_SCOPE) | (random >>> (Long.SIZE - BITS_BEHIND_SCOPE));
    }

    /** Returns the stamp which says that the main database has stamps of the scope too. */
    public static Stamp ofOverflow(String scope) {
        return new Stamp(inboxOfTenants(scope, 0), 0, 0, List.of());
    }

    public boolean isOfTenants(String scope) {
        return inbox >>> BITS_BEHIND_SCOPE == inboxOfTenants(scope, 0) >>> BITS_BEHIND_SCOPE;
    }

    /** Keeps only the latest witnesses. */
    public Stamp cutTo(int most) {
        return new Stamp(
                inbox, epoch, origin, witnesses.subList(Math.max(0, witnesses.size() - most), witnesses.size()));
    }

    /** Keeps as many as a tenant's database has room for. */
    public Stamp cut() {
        return cutTo(MOST_OF_A_TENANTS_DATABASE);
    }

    /** Joins two of one database. Of their witnesses it keeps this one's last, and the latest. */
    public Stamp and(Stamp other) {
        if (epoch != other.epoch) {
            return epoch > other.epoch ? this : other;
        }
        // A case that was parked again has the time of its first parking.
        List<Witness> both = Stream.concat(
                        Stream.concat(other.witnesses.stream(), witnesses.stream())
                                .sorted(Comparator.comparingLong(Witness::millis))
                                .filter(each -> !cutTo(1).witnesses.contains(each)),
                        cutTo(1).witnesses.stream())
                .distinct()
                .toList();
        return new Stamp(inbox, epoch, Math.max(origin, other.origin), both).cut();
    }

    @Override
    public String toString() {
        LongStream ofWitnesses = witnesses.stream()
                .flatMapToLong(each -> LongStream.of(
                        each.id().getMostSignificantBits(),
                        each.id().getLeastSignificantBits(),
                        each.kind() == Witness.Kind.CASE ? -each.version() : each.version(),
                        each.millis()));
        return LongStream.concat(LongStream.of(inbox, epoch, origin), ofWitnesses)
                .mapToObj(number -> Long.toString(number, RADIX))
                .collect(Collectors.joining(".", Losses.STAMP, ""));
    }
}
