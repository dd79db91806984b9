package io.github.kafkadedup.core.operator;

import java.util.function.LongConsumer;
import org.springframework.util.Assert;

/**
 * Who wants a scope's keys erased or reset, and why. Both go into the scope's history.
 *
 * @param dryRun whether to count only, and change nothing
 * @param progress hears now and then how many keys are done
 */
public record Intent(String who, String why, boolean dryRun, LongConsumer progress) {
    /** Refuses a blank name. */
    public Intent {
        Assert.hasText(who, "This needs the name of whoever does it");
    }

    /** Makes one that changes the database, and reports no progress. */
    public static Intent of(String who, String why) {
        return new Intent(who, why, false, done -> {});
    }

    /** Returns a copy that only counts. */
    public Intent asDryRun() {
        return new Intent(who, why, true, progress);
    }

    /** Returns a copy that tells the listener how many keys are done. */
    public Intent withProgress(LongConsumer listener) {
        return new Intent(who, why, dryRun, listener);
    }
}
