package io.github.kafkadedup.core;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A stored send that the broker has refused. It is tried again by itself, at least once a minute.
 *
 * @param error what the broker said the last time
 * @param behind how many later sends with its topic and key wait for it
 */
public record RefusedSend(
        long id,
        String scope,
        String topic,
        Original record,
        Instant stored,
        int tries,
        String error,
        long behind,
        @Nullable String tenant) {}
