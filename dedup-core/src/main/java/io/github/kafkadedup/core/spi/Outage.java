package io.github.kafkadedup.core.spi;

import java.time.Duration;
import java.util.UUID;

/** What an adapter needs to know while record after record of a scope fails, with no success between. */
public interface Outage {
    /** What becomes of a live record that fails for certain. */
    enum Phase {
        /** There is no outage, so it has its tries. */
        NONE,
        /** It waits, and spends no try. A short outage therefore opens no case. */
        WAITING,
        /** It is parked at once. The records may be at fault, and good ones may stand behind them. */
        PARKING
    }

    Phase phase();

    /** Returns how long until the next record may run, which is zero outside an outage. */
    Duration untilProbe();

    /** Counts a record that failed on its way to the engine. Returns false if it came before the next probe was due. */
    boolean noteFailureToRead(UUID record);
}
