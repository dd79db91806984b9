package io.github.kafkadedup.core.internal.cases;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.ContentComparison;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.List;

/** Compares open conflicts anew after a start-up with another {@code ignore} or {@code across-topics}, and closes those that are now duplicates. */
public final class ConflictReview {
    private static final int AT_A_TIME = 50;

    private final Store store;
    private final ContentComparison comparison;
    private final ScopeSettings scope;
    private final RecordSource source;
    private final StartUpRounds startUp = new StartUpRounds();
    private volatile long afterId;

    public ConflictReview(ScopeSettings scope, Store store, ContentComparison comparison) {
        this.scope = scope;
        this.store = store;
        this.comparison = comparison;
        this.source = scope.recordSource();
    }

    public boolean isDue() {
        return startUp.isDue() && source.isReady();
    }

    /** Reviews some, and tells whether there may be more. */
    public boolean round() {
        List<StoredCase> page = store.tables()
                .caseQueries()
                .conflictsToCompare(scope.name(), source.comparer().comparison(), afterId, AT_A_TIME);
        for (StoredCase stored : page) {
            // A case that somebody else is at comes again in the next round, if it stays open.
            Store.tryUnlessBusy(() -> review(stored));
            afterId = stored.id();
        }
        if (page.size() < AT_A_TIME) {
            afterId = 0;
            startUp.end();
        }
        return page.size() == AT_A_TIME;
    }

    private void review(StoredCase stored) {
        Case parked = stored.view();
        CaseQueries queries = store.tables().caseQueries();
        InboxRow row = store.tables().inbox().read(parked.key().hash());
        Position position = stored.position();
        // A doubtful tombstone has no row, and a record of a topic made anew has its own position's.
        if (row == null
                || position == null
                || row.isAt(position.inTopic())
                || stored.state().hasWork()) {
            return;
        }
        Conflict before = queries.conflict(stored.id());
        Original own = queries.original(stored.id());
        RecordSource.Sent sent = new RecordSource.Sent(position.topic(), own);
        Conflict now = comparison.explain(row, before, sent, parked.key().source());
        boolean cured = (before != null
                        && before.differsOnlyInTopic()
                        && source.comparer().isAcrossTopics())
                || (now.first().kept().hasBytes()
                        && own.kept().hasBytes()
                        && now.differences().isEmpty()
                        && (before == null || !before.differences().isEmpty())
                        && source.comparer()
                                .haveSameContent(
                                        new RecordSource.Sent(
                                                requireNonNull(row.position()).topic(), now.first()),
                                        sent,
                                        parked.key().source(),
                                        false));
        if (!cured || (row.conflicted() && hasOtherConflicts(stored))) {
            comparison.store(now, position, row);
        } else if (row.isFinal()) {
            store.inTransaction(tables -> tables.waitingAtMost(2)
                    .cases()
                    .close(
                            stored,
                            HistoryEntry.byEngine(
                                    "closed", "It is a duplicate, now that the scope ignores what differed")));
        }
    }

    /** Under an id header that has had other content too, equal content proves no duplicate. */
    private boolean hasOtherConflicts(StoredCase stored) {
        return store
                .tables()
                .caseQueries()
                .ofKeys(scope.name(), List.of(stored.view().key().hash()), 100)
                .stream()
                .anyMatch(other -> other.reason() == Reason.CONFLICT && other.id() != stored.id());
    }
}
