package io.github.kafkadedup.core;

/** A compare-and-set found something else than was read. The transaction rolls back, and its owner reads again. */
final class LostRace extends RuntimeException {
    LostRace() {
        super(null, null, false, false);
    }

    static void unless(boolean won) {
        if (!won) {
            throw new LostRace();
        }
    }
}
