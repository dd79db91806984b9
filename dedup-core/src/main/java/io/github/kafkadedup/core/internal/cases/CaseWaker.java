package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.RecordSource;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes cases due before their time: after a start-up, after an outage, and where a wake-up was missed. */
public final class CaseWaker {
    private static final Logger LOG = LoggerFactory.getLogger(CaseWaker.class);
    private static final int AT_A_TIME = 500;

    private static final long LONGEST_REST = Duration.ofSeconds(4).toNanos();

    private final ScopeContext scope;
    private final RecordSource source;
    private final long lastBeforeStartUp;
    private final StartUpRounds startUp = new StartUpRounds();
    private volatile long endsSeen;
    private volatile long restUntil = System.nanoTime();

    /** The start-up is no reason to try those again that this instance parks itself, so it takes the newest case's id. */
    public CaseWaker(ScopeContext scope, RecordSource source, long lastBeforeStartUp) {
        this.lastBeforeStartUp = lastBeforeStartUp;
        this.scope = scope;
        this.source = source;
    }

    /** A downstream that fails nine calls in ten has one short outage after another, so this rests in between. */
    public boolean isDue() {
        boolean afterOutage = endsSeen != scope.outage().ends() && System.nanoTime() - restUntil >= 0;
        return (startUp.isDue() || afterOutage) && source.isReady();
    }

    private boolean gainsFromStartUp(StoredCase stored) {
        return stored.state().hasWork()
                ? startUp.isFirst() && stored.id() <= lastBeforeStartUp && stored.reason() != Reason.UNKNOWN
                : !scope.unreadableHere().contains(stored.view().position());
    }

    public synchronized void wakeAll() {
        if (startUp.isDue()) {
            wakeWhere(true, this::gainsFromStartUp);
            if (startUp.end()) {
                scope.unreadableHere().stopRemembering();
            }
            return;
        }
        long ends = scope.outage().ends();
        wakeWhere(false, stored -> stored.reason() != Reason.UNKNOWN || hasLanded(stored));
        restUntil = System.nanoTime() + Math.min(scope.retry().waitAfter(3).toNanos(), LONGEST_REST);
        endsSeen = ends;
    }

    private void wakeWhere(boolean alsoUnreadable, Predicate<StoredCase> wanted) {
        List<StoredCase> page;
        long after = 0;
        do {
            page = scope.tables().caseQueries().backingOff(scope.name(), alsoUnreadable, after, AT_A_TIME);
            for (StoredCase stored : page) {
                if (wanted.test(stored)) {
                    wake(scope.store(), stored, stored.state().woken());
                }
                after = stored.id();
            }
        } while (page.size() == AT_A_TIME);
    }

    private boolean hasLanded(StoredCase doubt) {
        InboxRow row = scope.tables().inbox().read(doubt.view().key().hash());
        return row != null && DeliveryRules.hasLanded(row, scope.reconcileAfter());
    }

    /** An instance that dies between closing or holding a case and looking for the next leaves that one asleep. */
    public static void sweep(Store store, Collection<String> scopes) {
        for (StoredCase stored : store.tables().caseQueries().overslept(scopes, AT_A_TIME)) {
            wake(store, stored, stored.state().lookAgainIn(Duration.ZERO));
        }
    }

    private static void wake(Store store, StoredCase stored, CaseState awake) {
        try {
            store.tables().waitingAtMost(1).cases().move(stored, awake, null);
        } catch (LostRace | InboxException e) {
            if (!Trouble.of(e).isBusy()) {
                throw e;
            }
            LOG.debug("Somebody else is at case {}", stored.id());
        }
    }
}
