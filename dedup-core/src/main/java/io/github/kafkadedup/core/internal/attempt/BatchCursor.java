package io.github.kafkadedup.core.internal.attempt;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Outcome.Obstacle;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.spi.Engine;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How far some deliveries have come. They are taken in order, a window at a time, and nothing behind the first one
 * that is deferred or failed is touched.
 */
public final class BatchCursor {
    // Fourteen parameters a row stay below the 65,535 that a statement may have.
    private static final int WIDEST = 4500;
    private static final int MOST_RACES = 4;

    private final @Nullable Outcome<Object>[] outcomes;
    private int stop;
    private int window = WIDEST;
    private boolean oneByOne;
    private int races;

    @SuppressWarnings("unchecked")
    public BatchCursor(int size) {
        outcomes = (Outcome<Object>[]) new Outcome<?>[size];
        stop = size;
    }

    /** Returns the indexes to take next, or none when all have their outcome. */
    public List<Integer> next() {
        List<Integer> indexes = new ArrayList<>(Math.min(window, stop));
        for (int i = 0; i < stop && indexes.size() < window; i++) {
            if (outcomes[i] == null) {
                indexes.add(i);
            }
        }
        return indexes;
    }

    public void decide(int index, Outcome<Object> outcome) {
        outcomes[index] = outcome;
        if (!Engine.isSettled(outcome)) {
            stop = Math.min(stop, index);
        }
    }

    public void defer(int index, Obstacle obstacle) {
        decide(index, new Outcome.Deferred<>(obstacle));
    }

    @Nullable
    public Outcome<Object> outcome(int index) {
        return outcomes[index];
    }

    public boolean hasSucceeded(int index) {
        return outcomes[index] instanceof Outcome.Ran || outcomes[index] instanceof Outcome.Duplicate;
    }

    public boolean isStoppedAt(int index) {
        return index >= stop;
    }

    /** Records a commit. The next window is twice what got done, so that slow work does not claim far ahead. */
    void committed(List<Claim> claims) {
        claims.forEach(claim -> decide(claim.index(), new Outcome.Ran<>(claim.result())));
        window = oneByOne ? 1 : Math.min(WIDEST, 2 * claims.size());
        races = 0;
    }

    void halve(List<Claim> claims) {
        window = Math.max(1, claims.size() / 2);
    }

    void goOneByOne() {
        oneByOne = true;
        window = 1;
    }

    /** The loser of a race reads again, a few times. */
    public void lostRace(int firstIndex) {
        if (++races == MOST_RACES) {
            defer(firstIndex, Obstacle.BUSY);
        }
    }

    public List<Outcome<Object>> outcomes() {
        Arrays.setAll(outcomes, i -> outcomes[i] != null ? outcomes[i] : new Outcome.Deferred<>(Obstacle.BEHIND));
        return List.of(outcomes);
    }
}
