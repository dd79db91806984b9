package io.github.kafkadedup.core;

/** What a person can decide about a case. Each is only a row change, which a running application then acts on. */
public enum Decision {
    /** Runs the record. For an UNKNOWN case it asks the reconciler instead, and never runs blind. */
    REPLAY,
    /** Asks the reconciler about an UNKNOWN case now. */
    RECONCILE,
    /** States that the doubtful attempt or step had no effect, so that the record runs again. */
    DID_NOT_HAPPEN,
    /**
     * States that the effect exists, local rows included, so that nothing runs. For a doubtful step it states only that
     * this step happened, and the work goes on behind it.
     */
    SUCCEEDED,
    /** States that the record shall never run. */
    DISCARD;

    /** What came of submitting a decision. */
    public enum Result {
        APPLIED("applied"),
        ALREADY_CLOSED("the case is already closed in that way"),
        CLOSED_OTHERWISE("the case is already closed in another way"),
        DECIDED_MEANWHILE("somebody has decided the case since it was read"),
        ALREADY_PENDING("the worker is already about to do that"),
        OUTDATED("the case has moved on since it was read"),
        RUNNING("an attempt is running"),
        NEEDS_VERDICT("no reconciler can be asked, so somebody has to say whether it happened"),
        COPY_IN_DOUBT("a copy of the operation is in doubt, so decide its UNKNOWN case first"),
        WAITS_ITS_TURN("a held record runs by itself in its turn"),
        NOT_IN_DOUBT("the case is not UNKNOWN"),
        NO_BYTES("the record's bytes are gone"),
        MAY_HAVE_HAPPENED("an effect of its key has happened or may have, so its record cannot be corrected"),
        NEEDS_RESULT("the work goes on with the step's result, so that has to be given"),
        TAKES_NO_RESULT("only a doubtful step that returns something takes a result"),
        HAS_COMMITTED(
                "the work itself has committed and cannot run again, so make up for the rest by hand and resolve it as succeeded");

        private final String explanation;

        Result(String explanation) {
            this.explanation = explanation;
        }

        /** Says the same in words for a person. */
        public String explanation() {
            return explanation;
        }

        /** Tells whether the case is not, and will not be, as the decision wanted. */
        public boolean isRefusal() {
            return this != APPLIED && this != ALREADY_CLOSED && this != ALREADY_PENDING && this != WAITS_ITS_TURN;
        }
    }
}
