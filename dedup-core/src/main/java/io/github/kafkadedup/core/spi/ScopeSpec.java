package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that the engine needs to know of a scope.
 *
 * @param keyDefinition says in words how keys are made. It is stored, and start-up refuses another
 * @param keyParts how many parts a business key has, or 0 where that is not fixed
 * @param hasTenants whether each operation names a tenant
 * @param repeatWindow how long a repeat can come, or empty for ever. It is asked again before each purge
 * @param source where records come from, or null for a scope of calls
 */
public record ScopeSpec(
        Action action,
        KeySource keySource,
        String keyDefinition,
        int keyParts,
        boolean hasTenants,
        Supplier<Optional<Duration>> repeatWindow,
        @Nullable RecordSource source) {}
