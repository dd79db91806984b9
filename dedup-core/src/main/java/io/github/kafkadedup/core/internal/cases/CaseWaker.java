package io.github.kafkadedup.core.internal.cases;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.UnreadableHere;
import io.github.kafkadedup.core.internal.rules.CaseState;
import io.github.kafkadedup.core.internal.rules.DeliveryRules;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.threads.Moment;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;

/** Makes cases due before their time: after a start-up, after an outage, and where a wake-up was missed. */
public final class CaseWaker {

    private static final int AT_A_TIME = 500;

    private static final Duration LONGEST_REST = Duration.ofSeconds(4);

    private final ScopeSettings scope;
    private final Store store;
    private final Outages outages;
    private final UnreadableHere unreadableHere;
    private final long lastBeforeStartUp;
    private final StartUpRounds startUp = new StartUpRounds();
    private volatile long endsSeen;
    private volatile Moment restUntil = Moment.now();

    public CaseWaker(ScopeSettings scope, Store store, Outages outages, UnreadableHere unreadableHere) {
        this.scope = scope;
        this.store = store;
        this.outages = outages;
        this.unreadableHere = unreadableHere;
        // The start-up is no reason to try those again that this instance parks itself.
        this.lastBeforeStartUp = store.tables().caseQueries().lastId();
    }

    /** A downstream that fails nine calls in ten has one short outage after another, so this rests in between. */
    public boolean isDue() {
        boolean afterOutage = endsSeen != outages.ends() && restUntil.hasCome();
        return (startUp.isDue() || afterOutage) && scope.recordSource().isReady();
    }

    private boolean gainsFromStartUp(StoredCase stored) {
        return stored.state().hasWork()
                ? startUp.isFirst() && stored.id() <= lastBeforeStartUp && stored.reason() != Reason.UNKNOWN
                : !unreadableHere.contains(stored.position());
    }

    public synchronized void wakeAll() {
        if (startUp.isDue()) {
            wakeWhere(true, this::gainsFromStartUp);
            if (startUp.end()) {
                unreadableHere.stopRemembering();
            }
            return;
        }
        long ends = outages.ends();
        wakeWhere(false, stored -> stored.reason() != Reason.UNKNOWN || hasLanded(stored));
        restUntil = Moment.in(Collections.min(List.of(scope.retry().waitAfter(3), LONGEST_REST)));
        endsSeen = ends;
    }

    private void wakeWhere(boolean alsoUnreadable, Predicate<StoredCase> wanted) {
        List<StoredCase> page;
        long after = 0;
        do {
            page = store.tables().caseQueries().backingOff(scope.name(), alsoUnreadable, after, AT_A_TIME);
            for (StoredCase stored : page) {
                if (wanted.test(stored)) {
                    wake(store, stored, stored.state().woken());
                }
                after = stored.id();
            }
        } while (page.size() == AT_A_TIME);
    }

    private boolean hasLanded(StoredCase doubt) {
        InboxRow row = store.tables().inbox().read(doubt.view().key().hash());
        return row != null && DeliveryRules.hasLanded(row, scope.reconcileAfter());
    }

    /** An instance that dies between closing or holding a case and looking for the next leaves that one asleep. */
    public static void sweep(Store store, Collection<String> scopes) {
        for (StoredCase stored : store.tables().caseQueries().overslept(scopes, AT_A_TIME)) {
            wake(store, stored, stored.state().lookAgainIn(Duration.ZERO));
        }
    }

    private static void wake(Store store, StoredCase stored, CaseState awake) {
        Store.tryUnlessBusy(() -> store.tables().waitingAtMost(1).cases().move(stored, awake, null));
    }
}
