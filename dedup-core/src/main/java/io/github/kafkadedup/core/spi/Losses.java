package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/** What a scope's consumers do so that a database which has gone back in time is noticed, and its lost records are read again. */
public interface Losses {
    /** What a stamp begins with. The stamps of several scopes stand behind each other, with a space between them. */
    String STAMP = "dedup1:";

    /** Called when partitions have come from another consumer. No record runs until its stamps have been checked. */
    void noteAssignment();

    /** Returns the metadata for an offset commit, in the room that so many witnesses take. With null, what Kafka has must stay. */
    @Nullable
    String stamp(int room);

    /** Returns a number that rises with each write which a stamp should tell of. */
    long writes();

    /** Tells whether lost records go first, so that this one would only be deferred. */
    boolean mustWait(Position position);

    /** Returns what is still to be read again. */
    Collection<Stretch> stretches();

    /** Called when the consumer has sought back and committed that. Throws while the database is away. */
    void rewound(Stretch stretch);

    /** Called when all its records are settled. Throws while the database is away. */
    void reread(Stretch stretch);

    /**
     * The records of one partition whose work may be lost.
     *
     * @param inbox the database that has lost them
     * @param rewindTo null once that is done
     */
    record Stretch(
            long inbox,
            Partition partition,
            long epoch,
            @Nullable Long rewindTo,
            long end) {}
}
