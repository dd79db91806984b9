package io.github.kafkadedup.core;

import java.time.Instant;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * What became of one key.
 *
 * @param key what {@link Delivery#key()} gave the running code
 * @param result the stored result as JSON, or null
 * @param error why the last attempt failed or is in doubt, or null
 */
public record KeyStatus(
        String scope,
        UUID key,
        String label,
        State state,
        int attempt,
        @Nullable String position,
        Instant changed,
        @Nullable String result,
        @Nullable String error) {}
