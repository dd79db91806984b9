package io.github.kafkadedup.core.internal.rules;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.State;
import java.util.Map;
import java.util.UUID;

/**
 * A row that is known to have committed. A database goes back to an earlier moment as a whole, so
 * one that has the latest witnesses has all that came before them.
 *
 * @param id the key, or a case's number and the hash of its position, since a restored database gives the number out again
 * @param version never falls in a database that is whole: a case's own, or how far a key has come
 * @param millis by the database's clock, and no later than the time by which the purge goes
 */
public record Witness(Kind kind, UUID id, int version, long millis) {
    public static final int DONE = Integer.MAX_VALUE;

    public enum Kind {
        KEY,
        CASE,
        /** A postponed record, or a stored stamp. It is there too once it is noted as passed. */
        PASSING
    }

    public static Witness passing(UUID id, long millis) {
        return new Witness(Kind.PASSING, id, 0, millis);
    }

    /** Takes the version that each witness has now, for those that have a row. */
    public boolean isIn(Map<UUID, Integer> found) {
        return found.getOrDefault(id, -1) >= version;
    }

    public static Witness ofKey(UUID key, int version, long millis) {
        return new Witness(Kind.KEY, key, version, millis);
    }

    public static Witness of(InboxRow row) {
        return ofKey(
                row.hash(),
                row.isFinal() ? DONE : ofAttempt(row.attempt(), row.state() != State.PROCESSING),
                row.changedMillis());
    }

    /** The end of an attempt counts by itself, since its steps are written in front of that. */
    public static int ofAttempt(int attempt, boolean hasEnded) {
        return 2 * attempt + (hasEnded ? 1 : 0);
    }

    public static Witness of(StoredCase stored) {
        Case view = stored.view();
        return new Witness(
                Kind.CASE,
                new UUID(stored.id(), view.position().hashCode()),
                stored.version(),
                view.opened().toEpochMilli());
    }

    public long caseId() {
        return id.getMostSignificantBits();
    }

    public Witness notBefore(long time) {
        return new Witness(kind, id, version, Math.max(millis, time));
    }
}
