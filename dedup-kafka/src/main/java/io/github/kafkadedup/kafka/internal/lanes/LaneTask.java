package io.github.kafkadedup.kafka.internal.lanes;

import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.threads.Lanes;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** One record, as {@link Lanes} see it. */
public interface LaneTask {
    /** Returns what it has in common with the records that it must run in order with. */
    Object key();

    PartitionBacklog backlog();

    /** Returns what a look at the inbox should cover for it, or null if that cannot be foreseen. */
    @Nullable
    Operation forecast();

    /** Tries it once, and throws nothing. Takes what settles it from another thread, should it hang. */
    End run(LookAhead look, Runnable abandon);

    /** How a try has ended, and for one that is not settled, how long until the next. */
    record End(Kind kind, Duration pause) {
        public static final End DONE = new End(Kind.DONE, Duration.ZERO);
        public static final End DISPOSED_OF = new End(Kind.DISPOSED_OF, Duration.ZERO);

        public boolean isSettled() {
            return kind == Kind.DONE || kind == Kind.DISPOSED_OF;
        }
    }

    enum Kind {
        /** It has run, or is a duplicate. */
        DONE,
        /** It is settled in another way, so later records of its key may have to be held. */
        DISPOSED_OF,
        KEY_WAITS,
        /** What is in its way would be in the way of any record. */
        ALL_WAIT
    }
}
