package io.github.kafkadedup.core;

import java.util.UUID;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** What the engine needs in order to store, replay and publish records. For adapters. */
public interface Source {
    /** Returns the topic that cases are published to. */
    String compensationTopic();

    /** Tells whether the application is taking records just now, so that cases may run. */
    boolean isReady();

    /** Returns what the position has in common with those whose order matters to it: its partition. */
    Object sequenceOf(String position);

    /** Fetches the record at a position, for a claim whose owner died. Throws while the source is away. */
    Fetched fetch(String position);

    /** Decodes the case's bytes as a delivery, and hands its operation and work to {@link Replay#run}. */
    void replay(Replay replay);

    /** Starts to publish a case. The future fails with a message that says what to do. */
    Future<?> publish(Case published, Original original);

    /** A record read back from its source, or {@link Original#NONE}. */
    record Fetched(
            Original original,
            @Nullable UUID order,
            @Nullable String messageId) {}
}
