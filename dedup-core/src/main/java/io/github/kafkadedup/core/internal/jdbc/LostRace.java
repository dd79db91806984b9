package io.github.kafkadedup.core.internal.jdbc;

/** A compare-and-set found something else than was read. The transaction rolls back, and its owner reads again. */
public final class LostRace extends RuntimeException {
    LostRace() {
        super(null, null, false, false);
    }

    public static LostRace happened() {
        return new LostRace();
    }

    public static void unless(boolean won) {
        if (!won) {
            throw new LostRace();
        }
    }
}
