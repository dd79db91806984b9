package io.github.kafkadedup.core.operator;

import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Who wants a scope's keys erased or reset, and why. Both go into the scope's history.
 *
 * @param dryRun whether to count only, and change nothing
 * @param progress hears now and then how many keys are done
 * @param preview that of the {@link Erasure} which the person has confirmed, or null
 */
public record Intent(
        String who,
        String why,
        boolean dryRun,
        LongConsumer progress,
        @Nullable String preview) {
    /** Refuses a blank name. */
    public Intent {
        Assert.hasText(who, "This needs the name of whoever does it");
    }

    /** Makes one that changes the database, and reports no progress. */
    public static Intent of(String who, String why) {
        return new Intent(who, why, false, done -> {}, null);
    }

    /** Returns a copy that only counts. */
    public Intent asDryRun() {
        return new Intent(who, why, true, progress, preview);
    }

    /** Returns a copy that tells the listener how many keys are done. */
    public Intent withProgress(LongConsumer listener) {
        return new Intent(who, why, dryRun, listener, preview);
    }

    /** Returns a copy under which an erasure is refused, unless it finds the very keys and cases that this dry run found. */
    public Intent confirming(Erasure dryRun) {
        return new Intent(who, why, this.dryRun, progress, dryRun.preview());
    }
}
