package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Outcome;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A short lock in Redis, without any inbox behind it. */
public interface SharedLock {
    /** Takes the lock and leaves it to run out. Returns what is in the way, which an outage is only under {@code on-outage: defer}. */
    Outcome.@Nullable Obstacle tryLock(String scope, UUID key, Duration time);
}
