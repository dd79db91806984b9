package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Lanes;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Takes one scope's deliveries through the inbox. A record, a group, a batch, a replay and a request all come this way. */
public interface Engine {
    Action action();

    RetryPolicy retryPolicy();

    Outage outage();

    Losses losses();

    /** Returns the threads that the scope's cases run on. With a parallelism above 1, its records share them. */
    Lanes lanes();

    /** Returns how many records may run at once: what the source has asked for, unless the pool is too small for that. */
    int parallelism();

    /**
     * Delivers operations in order, with as few transactions as it can, and returns their outcomes. The first that is
     * not {@linkplain #isSettled settled} must come again, and so must all behind it.
     */
    List<Outcome<Object>> deliver(List<Operation> operations, Work work);

    default Outcome<Object> deliver(Operation operation, Work work) {
        return deliver(List.of(operation), work).get(0);
    }

    /** Reads and locks, at once, records that will be delivered one by one. Their fingerprints are not needed yet. */
    LookAhead lookAhead(List<Operation> operations);

    /**
     * As {@link #lookAhead}, for several threads. Each Kafka key's records must come one after another, and after one that
     * has neither run nor been skipped, the rest of its key need a new look. Looks with one owner share their locks.
     */
    LookAhead lookAheadOfLanes(List<Operation> operations, UUID lockOwner);

    /** Parks a record as FAILED, unless the rules dispose of it in another way: a copy may have succeeded. */
    Outcome<Object> park(Operation operation, Throwable failure);

    /** Stores which topic of its name is delivering this position, so that one made anew is noticed. */
    void noteTopic(Position position);

    /** Answers "what became of this key?". */
    Optional<KeyStatus> status(@Nullable String tenant, UUID key);

    /** Tells whether the sender may forget a delivery: it succeeded, now or earlier, or is stored in a case. */
    static boolean isSettled(@Nullable Outcome<?> outcome) {
        return outcome instanceof Outcome.Ran
                || outcome instanceof Outcome.Duplicate
                || outcome instanceof Outcome.Parked;
    }
}
