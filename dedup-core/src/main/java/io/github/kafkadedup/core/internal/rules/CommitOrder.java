package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Effects;

/** The order of an attempt's claim, work and commit. It follows from the database and the kind of work, and from nothing else. */
public enum CommitOrder {
    /** One transaction, in which the claim writes the row as SUCCEEDED. That saves a statement. */
    WORK_CLAIM_COMMIT,
    /** One transaction. */
    CLAIM_WORK_SUCCEED_COMMIT,
    /** Two transactions, so that an attempt which never reports back is known to have begun. */
    CLAIM_COMMIT_WORK_SUCCEED_COMMIT;

    /**
     * A claim can come last only where a rollback takes back all that a copy has done meanwhile.
     *
     * @param ofRecords false for calls, since only a claim can tell a caller that its first request is still running
     * @param storesSends false where the scope has turned the outbox off
     * @param showsEachEnd false for a database on which work can commit by itself, or go on in a new transaction, unseen
     */
    public static CommitOrder of(Effects effects, boolean ofRecords, boolean storesSends, boolean showsEachEnd) {
        if (effects != Effects.TRANSACTIONAL) {
            return CLAIM_COMMIT_WORK_SUCCEED_COMMIT;
        }
        return ofRecords && storesSends && showsEachEnd ? WORK_CLAIM_COMMIT : CLAIM_WORK_SUCCEED_COMMIT;
    }
}
