package io.github.kafkadedup.core.internal.steps;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.StepEntry;
import io.github.kafkadedup.core.internal.store.Store;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens a scope's journals. Those of work that has succeeded are deleted many at a time, since nobody reads them any more. */
public final class Journals {
    private static final Logger LOG = LoggerFactory.getLogger(Journals.class);
    private static final int AT_A_TIME = 500;

    private final Store store;
    private final Results results;
    private final BlockingQueue<UUID> finished = new LinkedBlockingQueue<>();

    public Journals(Store store, Results results) {
        this.store = store;
        this.results = results;
    }

    public JournaledRun open(Claim claim, JournaledRun.Permission permission, JournaledRun.@Nullable Gap gap) {
        List<StepEntry> journal =
                claim.previous() == null ? List.of() : store.tables().steps().journal(claim.hash());
        return new JournaledRun(store.leasedWrites(), results, claim.hash(), claim.attempt(), journal, permission, gap);
    }

    public void noteFinished(UUID key) {
        finished.add(key);
        if (finished.size() >= AT_A_TIME) {
            deleteFinished();
        }
    }

    public boolean hasFinished() {
        return !finished.isEmpty();
    }

    public void deleteFinished() {
        List<UUID> taken = new ArrayList<>();
        finished.drainTo(taken);
        try {
            store.tables().steps().delete(taken);
        } catch (InboxException e) {
            LOG.debug("{} journals are left to the search for left-overs", taken.size(), e);
        }
    }
}
