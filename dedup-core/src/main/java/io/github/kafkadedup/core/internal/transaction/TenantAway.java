package io.github.kafkadedup.core.internal.transaction;

import org.jspecify.annotations.Nullable;

/** A tenant's work cannot reach its database just now, though that may be well. The message says why. */
public final class TenantAway extends RuntimeException {
    public TenantAway(String why, @Nullable Throwable cause) {
        super(why, cause, false, false);
    }
}
