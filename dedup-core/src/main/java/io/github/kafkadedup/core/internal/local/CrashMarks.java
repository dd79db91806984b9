package io.github.kafkadedup.core.internal.local;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.store.RunTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Finds a record that kills its process. A row is written before a run and deleted after it, so one that is found
 * tells of a death. Only replays, and the first run of a newly assigned partition, pay for that: after a crash, what
 * stood in front of the killer comes back as duplicates, so the killer is the first to run.
 */
public final class CrashMarks {
    private final RunTable table;
    private final String scope;
    private final int mostDeaths;
    private final Semaphore oneSuspect;
    // Runs whose rows may stand although this process has survived them, because the database was away.
    private final Set<UUID> notDeleted = ConcurrentHashMap.newKeySet();

    public CrashMarks(Store store, String scope, RetryPolicy retry, Semaphore oneSuspect) {
        this.table = store.tables().runs();
        this.scope = scope;
        // The first death leaves no mark, and the second may leave one for a whole batch.
        this.mostDeaths = Math.max(2, retry.tries() - 2);
        this.oneSuspect = oneSuspect;
    }

    /** Takes the positions of records that are about to run together. */
    public Run ofRun(Collection<Position> positions) {
        return new Run(positions.stream().map(position -> hash(position, "")).toList());
    }

    /** An ask that the process survives says nothing about the runs, so it has a mark of its own. */
    public Run ofAsk(Position position) {
        return new Run(List.of(hash(position, "?")));
    }

    public boolean hasRunLongerThan(Position position, Duration time) {
        return table.beganBefore(hash(position, ""), time);
    }

    private UUID hash(Position position, String suffix) {
        return Key.ofPosition(scope, position + suffix).hash();
    }

    /** One run. Closing it says that the process has survived. */
    public final class Run implements AutoCloseable {
        private final List<UUID> hashes;
        private final Map<UUID, Integer> starts;
        private final int deaths;
        private final AtomicBoolean running = new AtomicBoolean();
        private volatile boolean reached = true;

        private Run(List<UUID> hashes) {
            this.hashes = hashes;
            starts = table.starts(hashes);
            deaths = hashes.stream()
                    .mapToInt(hash -> notDeleted.contains(hash) ? 0 : starts.getOrDefault(hash, 0))
                    .max()
                    .orElse(0);
        }

        public boolean isSuspect() {
            return deaths > 0;
        }

        public boolean hasDiedTooOften() {
            return deaths >= mostDeaths;
        }

        public String error() {
            return "The process died each time that this record ran";
        }

        /** Lets a person's replay of the parked record run once. */
        public void allowOneMore() {
            table.write(hashes.get(0), mostDeaths - 1, true);
        }

        /** Returns false while another suspect runs. Side by side, the killer would get the innocent one blamed too. */
        public boolean begin() {
            if (isSuspect() && !oneSuspect.tryAcquire()) {
                return false;
            }
            running.set(true);
            hashes.forEach(hash -> table.write(hash, deaths + 1, starts.containsKey(hash)));
            return true;
        }

        /** Surviving proves nothing where the application's code was not reached, so earlier deaths still count. */
        public void noteNotReached() {
            reached = false;
        }

        @Override
        public void close() {
            if (!running.getAndSet(false)) {
                return;
            }
            if (isSuspect()) {
                oneSuspect.release();
            }
            try {
                if (isSuspect() && !reached) {
                    hashes.forEach(hash -> table.write(hash, deaths, true));
                } else {
                    table.delete(hashes);
                }
                hashes.forEach(notDeleted::remove);
            } catch (InboxException e) {
                notDeleted.addAll(hashes);
            }
        }
    }
}
