package io.github.kafkadedup.core.internal.steps;

import org.jspecify.annotations.Nullable;

/** Why a lost record's outside effect is in doubt. All such cases have this type of error, and so are one group. */
public final class MayHaveRun extends RuntimeException {
    /** Takes what the reconciler has thrown, or null. */
    public MayHaveRun(String what, @Nullable Throwable ofReconciler) {
        super(
                "The database has gone back in time, and no longer knows whether " + what + " has run",
                ofReconciler,
                false,
                false);
    }
}
