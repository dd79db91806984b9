package io.github.kafkadedup.core.internal.rules;

import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a scope's rows are measured against. Times are the database's.
 *
 * @param epoch rises with each loss and each reset. A witness counts only in its own
 * @param version rises with each check that has something new, so that an idle instance sees it go back
 * @param purgedBefore older rows may have been purged
 * @param lostAt when this epoch's loss was noticed, or null if it has none
 * @param since from when on a person has had the records read again, or null
 * @param measured false until an instance has asked the broker what was lost
 * @param now when this was read
 */
public record Timeline(
        long inbox,
        long epoch,
        long version,
        long purgedBefore,
        @Nullable Long lostAt,
        @Nullable Long since,
        boolean measured,
        long now) {
    public static final Timeline UNREAD = new Timeline(0, 0, 0, 0, null, null, true, 0);

    /** Takes the latest epoch that anybody has seen. A time that a person has named holds until it has been measured. */
    public Timeline afterLoss(long latestEpoch, @Nullable Long named) {
        Long from = Stream.of(named, measured ? null : since)
                .filter(Objects::nonNull)
                .min(Long::compare)
                .orElse(null);
        return new Timeline(
                inbox, after(Math.max(epoch, latestEpoch)), after(version), purgedBefore, now, from, false, now);
    }

    public Timeline afterReset() {
        return new Timeline(inbox, after(epoch), after(version), purgedBefore, null, null, true, now);
    }

    /** A tenant's rows are about to go, and none of them must be missed as a witness. */
    public Timeline afterMove() {
        return new Timeline(inbox, after(epoch), after(version), purgedBefore, lostAt, since, measured, now);
    }

    public Timeline checked() {
        return new Timeline(inbox, epoch, after(version), purgedBefore, lostAt, since, true, now);
    }

    /** By the clock, so that a database which is restored twice does not come to the same number again. */
    private long after(long number) {
        return Math.max(number + 1, now);
    }
}
