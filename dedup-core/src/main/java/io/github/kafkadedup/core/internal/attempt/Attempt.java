package io.github.kafkadedup.core.internal.attempt;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.internal.local.FailoverGuard;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One try at running claimed operations, and how far it has come. */
final class Attempt {
    /** Each has its result once its work has returned. */
    final List<Claim> claims;

    final Work work;
    final BatchCursor cursor;
    final FailoverGuard guard;
    final Moment began = Moment.now();

    /** Whether the claims stand in the work's transaction, in front of the work or of a commit of its own. */
    boolean claimedInside;

    /** Whether the work has returned, and its claims are being written behind it. */
    boolean claimingLast;

    /** Whether the work has run to its end, but somebody had ended the attempt meanwhile. */
    boolean lostClaim;

    /** How many of the claims the work has been entered for. */
    int entered;

    /** The index of the claim that a failure of the work names, or -1. */
    int blamed = -1;

    /** What the work threw. A rollback that fails too would hide it. */
    @Nullable
    Throwable thrown;

    /** Ends its transaction from another thread. */
    volatile Runnable abort = () -> {};

    Attempt(List<Claim> claims, Work work, BatchCursor cursor, FailoverGuard guard) {
        this.guard = guard;
        this.claims = new ArrayList<>(claims);
        this.work = work;
        this.cursor = cursor;
    }

    Claim first() {
        return claims.get(0);
    }

    /** All its claims have the same. */
    @Nullable
    String tenant() {
        return first().operation().tenant();
    }

    boolean hasStarted() {
        return entered > 0;
    }

    /** Returns the claims that the work has got to. */
    List<Claim> reached() {
        return claims.subList(0, entered);
    }

    List<Claim> notReached() {
        return claims.subList(entered, claims.size());
    }

    boolean isOneNewKey() {
        return claims.size() == 1 && !first().hasHistory();
    }

    /** Returns what the work threw, or else the given failure. */
    Throwable causeOf(Throwable failure) {
        return requireNonNullElse(thrown, failure);
    }

    /** Defers its first operation, and so all behind it. */
    void defer(Outcome.Obstacle obstacle) {
        cursor.defer(first().index(), obstacle);
    }
}
