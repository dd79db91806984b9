package io.github.kafkadedup.core.internal.steps;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.store.Store;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Deletes the journals of work that has succeeded, many at a time. Nobody reads them any more, so that can wait a second. */
public final class FinishedJournals {
    private static final Logger LOG = LoggerFactory.getLogger(FinishedJournals.class);
    private static final int AT_A_TIME = 500;

    private final Store store;
    private final BlockingQueue<UUID> keys = new LinkedBlockingQueue<>();

    public FinishedJournals(Store store) {
        this.store = store;
    }

    public void add(UUID key) {
        keys.add(key);
        if (keys.size() >= AT_A_TIME) {
            delete();
        }
    }

    public boolean isEmpty() {
        return keys.isEmpty();
    }

    public void delete() {
        List<UUID> taken = new ArrayList<>();
        keys.drainTo(taken);
        try {
            store.tables().steps().delete(taken);
        } catch (InboxException e) {
            LOG.debug("{} journals are left to the search for left-overs", taken.size(), e);
        }
    }
}
