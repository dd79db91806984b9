package io.github.kafkadedup.core;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * The open cases and the stored sends of one scope. Each case waits for a person, is recovering, or is held behind one of those.
 *
 * @param waiting the cases that only a person can move on
 * @param recovering the cases that the worker will run or ask about; the age is that of those with a due time
 * @param unpublished how many cases have yet to reach the compensation topic
 * @param relayLag the age of the oldest of those
 * @param sends the stored sends that the broker does not have yet
 * @param postponed the records that wait in the main database for their tenant. They are no cases, and run by themselves
 */
public record Backlog(
        String scope,
        List<Count> open,
        Share waiting,
        Share recovering,
        long unpublished,
        Duration relayLag,
        Outbox sends,
        Share postponed) {
    /** The open cases with one reason. */
    public record Count(Reason reason, long cases, Duration oldest) {}

    /** Stored sends: how many there are, the age of the oldest, and how many the broker has refused. */
    public record Outbox(long waiting, Duration oldest, long refused) {}

    /** Some of the open cases, and the age of the oldest. */
    public record Share(long cases, Duration oldest) {
        private Share plus(Share other) {
            return new Share(cases + other.cases, longer(oldest, other.oldest));
        }
    }

    /** Adds the same scope's backlog in another database. */
    public Backlog plus(Backlog other) {
        List<Count> both = Stream.of(Reason.values())
                .flatMap(reason -> Stream.of(of(reason).plus(other.of(reason)))
                        .filter(share -> share.cases > 0)
                        .map(share -> new Count(reason, share.cases, share.oldest)))
                .toList();
        return new Backlog(
                scope,
                both,
                waiting.plus(other.waiting),
                recovering.plus(other.recovering),
                unpublished + other.unpublished,
                longer(relayLag, other.relayLag),
                new Outbox(
                        sends.waiting + other.sends.waiting,
                        longer(sends.oldest, other.sends.oldest),
                        sends.refused + other.sends.refused),
                postponed.plus(other.postponed));
    }

    private static Duration longer(Duration one, Duration other) {
        return one.compareTo(other) < 0 ? other : one;
    }

    /** Returns how many open cases have this reason. */
    public long count(Reason reason) {
        return of(reason).cases();
    }

    /** Returns the held records. Their offsets are committed, so Kafka's own lag leaves them out. */
    public Share lag() {
        return of(Reason.HELD);
    }

    private Share of(Reason reason) {
        return open.stream()
                .filter(count -> count.reason() == reason)
                .map(count -> new Share(count.cases(), count.oldest()))
                .findFirst()
                .orElse(new Share(0, Duration.ZERO));
    }

    /** Returns how many cases are open, the held ones included. */
    public long total() {
        return open.stream().mapToLong(Count::cases).sum();
    }

    /** Tells whether there is no open case, no stored send and no postponed record. */
    public boolean isEmpty() {
        return total() + sends.waiting + postponed.cases == 0;
    }

    /** Returns the age of the oldest open case, or zero if there is none. */
    public Duration oldest() {
        return open.stream().map(Count::oldest).max(Comparator.naturalOrder()).orElse(Duration.ZERO);
    }
}
