package io.github.kafkadedup.bench.faults;

import java.util.List;

/** A guard taken away from outside, so that the library needs no switch for it. */
enum Sabotage {
    NONE,
    /** The charge is guarded by a hand-written inbox in the listener's transaction. */
    HAND_WRITTEN_INBOX,
    /** A compare-and-set on the inbox that loses is reported as won. */
    NO_FENCE,
    /** The container logs a deferred record and moves on. */
    NO_DEFERRAL,
    /** Cases lose their record's value. */
    NO_STORED_BYTES,
    /** FAILED cases wait for a person, so the listener does not catch up after an outage. */
    NO_RETRIES,
    /** Sends go out at once. */
    NO_OUTBOX,
    /** A step's start and end are reported as written, and are not. */
    NO_JOURNAL,
    /** After a restore, every missing witness passes for a purged one. */
    NO_DETECTION;

    List<Fault> schedule() {
        if (this == NO_DETECTION) {
            return List.of(Fault.RESTORE);
        }
        return this == NO_RETRIES
                ? List.of(Fault.GATEWAY_REFUSES)
                : List.of(Fault.CRASH_DATABASE, Fault.STALL_OWNER, Fault.FLUSH_REDIS);
    }

    /** Tells whether the findings show the harm that this one should do. */
    boolean showsIn(Checker.Findings findings) {
        return switch (this) {
            case NONE -> false;
            case HAND_WRITTEN_INBOX, NO_FENCE, NO_OUTBOX, NO_JOURNAL -> findings.repeated() > 0;
            case NO_DEFERRAL, NO_DETECTION -> findings.lost() > 0;
            case NO_STORED_BYTES, NO_RETRIES -> findings.unsettled() > 0;
        };
    }
}
