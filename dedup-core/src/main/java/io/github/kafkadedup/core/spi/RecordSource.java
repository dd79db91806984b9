package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** What the engine needs in order to store, replay and publish records. */
public interface RecordSource {
    Duration USUAL_PATIENCE = Duration.ofMinutes(5);

    /** Returns the topic that cases are published to. */
    String compensationTopic();

    /** Tells whether the application is taking records just now, so that cases may run. */
    boolean isReady();

    /** Returns how many records the application takes at once. */
    int concurrency();

    /** Returns how many records the application wants to run side by side, each on a lane. It is 1 where there are no lanes. */
    int parallelism();

    /** Returns how long the source waits for the work on a record, before it gives that to another consumer. */
    default Duration patience() {
        return USUAL_PATIENCE;
    }

    /** Tells whether the application's own error handling decides when a failed record comes again. */
    boolean hasOwnErrorHandling();

    /** Returns how long that handling has been retrying one record. */
    Duration longestOwnRetry();

    /** Tells whether the failure is one of reading the record, which only another release of the application can mend. */
    boolean isUnreadable(Throwable failure);

    /** Tells whether the failure is none, but the application's wish that the record's partition wait. */
    default boolean asksToWait(Throwable failure) {
        return false;
    }

    /** Returns the broker's id of the position's topic, or null if that is gone. Throws while the source is away. */
    @Nullable
    String topicId(Position position);

    /** Returns the first offset that the position's partition still has. Throws while the source is away. */
    long firstOffset(Position position);

    /**
     * Returns the bytes at a position, or {@link Original#NONE} if they are gone. Throws while the source is away.
     */
    Original read(Position position);

    Offsets offsets();

    Comparer comparer();

    /** Compares records as their producers sent them. */
    interface Comparer {
        /** Tells whether the same content on another topic is a duplicate. */
        boolean isAcrossTopics();

        /**
         * Tells whether a producer sent the same content twice.
         *
         * @param source where the key of both came from
         * @param everyHeader whether all headers count but those of ids and traces, instead of those of the type alone
         */
        boolean haveSameContent(Sent first, Sent second, KeySource source, boolean everyHeader);

        /** Returns all in which two records differ, apart from what the scope ignores. */
        List<Difference> differences(Sent first, Sent second, KeySource source);

        /** Returns a number that changes with what the scope ignores. It is stored. */
        int comparison();
    }

    /** A record as its producer sent it. */
    record Sent(String topic, Original bytes) {}

    /** Fetches the record at a position, for a claim whose owner died. Throws while the source is away. */
    Fetched fetch(Position position, @Nullable String tenant);

    /** Returns how many stored records of that topic may share a transaction, as the live ones do. */
    default int mostTogether(Position position) {
        return 1;
    }

    /** Decodes as many of the first of these records as come through in one piece, and hands them over as one work, unless that is none. */
    default void replayTogether(
            List<Position> positions, List<Original> originals, BiConsumer<List<Operation>, Work> run) {}

    /** Returns what a stored record's key and headers say of it. Throws if the key may be readable later. */
    Operation unreadable(Position position, Original original, @Nullable String tenant);

    /** Decodes the case's bytes, hands the operation and its work to {@link Replay#run}, and returns what came of it. */
    Outcome<Object> replay(Replay replay);

    /** Writes cases to the compensation topic, and returns why each has not arrived, in words that say what to do, or null. */
    List<@Nullable Throwable> publish(List<Notice> cases);

    /** A case as it is published, with the name of its database unless that is the main one. */
    record Notice(Case parked, @Nullable String database, Original original) {}

    /** A record read back from its source, or {@link Original#NONE}. */
    record Fetched(
            Original original,
            @Nullable UUID order,
            @Nullable String messageId) {}
}
