package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;

/**
 * The latest rows that this instance has written or seen in one scope. One is let go only when it is known to be in the
 * same database as later ones: a check has found them all, or they have followed faster than any failover.
 */
public final class Witnesses {
    /** Threads do not come here in the very order of their commits. */
    private static final int KEPT = 3;

    static final Duration QUICKEST_FAILOVER = Duration.ofMillis(200);
    private static final int MOST = 500;

    final String scope;
    final SteadyClock clock;
    private final boolean ofRecords;
    private final List<Noted> noted = new ArrayList<>();
    private volatile long epoch;
    private volatile Moment wholeAt;
    private final AtomicLong misses = new AtomicLong();
    private volatile long newest;
    private volatile long writes;

    private record Noted(Witness witness, Moment at) {}

    /** A scope of calls keeps none, since nothing could be read again. */
    public Witnesses(String scope, SteadyClock clock, boolean ofRecords) {
        this.scope = scope;
        this.clock = clock;
        this.ofRecords = ofRecords;
        wholeAt = clock.now();
    }

    public void noteWritten(Claim claim, int version) {
        noteWritten(Witness.ofKey(claim.hash(), version, claim.lookMillis()));
    }

    /** One from before this epoch may be among what was lost. */
    public synchronized void noteWritten(Witness witness) {
        writes = writes + 1;
        if (ofRecords && witness.millis() >= epoch) {
            add(witness);
        }
    }

    public synchronized void noteWritten(StoredCase stored) {
        noteWritten(Witness.of(stored).notBefore(epoch));
    }

    /** Takes a row that an offset may come to rest on, although another instance has written it. */
    public void noteSeen(Witness witness) {
        if (ofRecords && witness.millis() > newest) {
            synchronized (this) {
                if (noted.stream().noneMatch(known -> known.witness().equals(witness))) {
                    add(witness);
                }
            }
        }
    }

    private void add(Witness witness) {
        int passed = noted.size() - KEPT;
        if (passed >= 0 && (passed > MOST || !noted.get(passed).at().isOlderThan(QUICKEST_FAILOVER))) {
            noted.remove(passed);
        }
        noted.add(new Noted(witness, clock.now()));
        newest = Math.max(newest, witness.millis());
    }

    /** Returns them with the latest last. */
    public synchronized List<Witness> all() {
        return noted.stream().map(Noted::witness).toList();
    }

    /** Takes some that were looked for together and showed no loss. Only the last few that are there stay. */
    public synchronized void noteChecked(List<Witness> checked, Predicate<Witness> isThere) {
        List<Witness> there = checked.stream().filter(isThere).toList();
        Set<Witness> done = new HashSet<>(checked);
        there.subList(Math.max(0, there.size() - KEPT), there.size()).forEach(done::remove);
        noted.removeIf(each -> done.contains(each.witness()));
    }

    public synchronized void beginEpoch(long next) {
        noted.clear();
        epoch = next;
        newest = next;
    }

    public long writes() {
        return writes;
    }

    long epoch() {
        return epoch;
    }

    /** Takes the moment in front of a statement which has shown that the database has them all. */
    public synchronized void noteWhole(Moment sentAt) {
        wholeAt = wholeAt.isBefore(sentAt) ? sentAt : wholeAt;
    }

    /** Tells whether there has been no time for a failover since then. */
    boolean areFresh() {
        return !wholeAt.isOlderThan(QUICKEST_FAILOVER);
    }

    public void noteMissing() {
        misses.incrementAndGet();
    }

    /** Counts how often one was not found. */
    public long misses() {
        return misses.get();
    }
}
