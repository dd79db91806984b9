package io.github.kafkadedup.core.internal.purge;

import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.parking.CaseOpener;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.internal.store.ScopeTable;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Purges a scope in the background whenever it is this instance's turn. */
public final class PurgeJob {
    private static final Logger LOG = LoggerFactory.getLogger(PurgeJob.class);
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

    private static final Duration WHILE_IDLE = Duration.ofMinutes(10);
    private static final Duration FOR_A_RETRY = Duration.ofHours(1);
    private static final Duration AFTER_A_CLOCK_JUMP = Duration.ofHours(1);
    private static final Duration AFTER_MANY_SPARED = Duration.ofHours(1);

    private final ScopeSettings scope;
    private final Store store;
    private final CaseOpener opener;
    private final Retention retention;
    private final BooleanSupplier rereads;
    private @Nullable Purge running;

    private Optional<Duration> known;

    /** Takes what tells whether lost records are being read again. Those would find no row for a copy that an old backup has. */
    public PurgeJob(
            ScopeSettings scope,
            Store store,
            CaseOpener opener,
            Retention retention,
            Optional<Duration> atStartUp,
            BooleanSupplier rereads) {
        this.rereads = rereads;
        this.store = store;
        this.opener = opener;
        this.known = atStartUp;
        this.scope = scope;
        this.retention = retention;
    }

    public boolean round() {

        ScopeTable scopes = store.tables().scopes();
        if (running != null) {
            Purge pass = running;
            // A pass that fails is given up, so that the next begins with a new look at the source.
            running = null;
            boolean more = pass.step();
            // Renewed with each batch, so that the turn lapses soon after this instance dies.
            scopes.nextPurgeIn(scope.name(), more ? pause(LONGEST_PAUSE) : pauseAfter(pass));
            running = more ? pass : null;
        } else if (!rereads.getAsBoolean() && scopes.takePurgeTurn(scope.name(), LONGEST_PAUSE)) {
            Optional<Duration> window = retention.current();
            if (!window.equals(known)) {
                LOG.info("Scope {}: retention is now {}", scope.name(), Retention.describe(window));
                known = window;
            }

            scopes.setRetention(scope.name(), window.orElse(null));
            showUnfinishedCalls();
            running = window.filter(any -> store.clock().hasBeenSteadyFor(AFTER_A_CLOCK_JUMP))
                    .map(time -> new Purge(store, scope.name(), time, stillInSource()))
                    .orElse(null);
            if (running == null) {
                scopes.nextPurgeIn(scope.name(), whileIdle());
            }
        }
        return running != null;
    }

    /** The purge spares their journals, and nothing else would ever look at them. */
    private void showUnfinishedCalls() {
        for (InboxTable.Labelled call : scope.source() != null
                ? List.<InboxTable.Labelled>of()
                : store.tables().steps().neverRetried(scope.name(), pause(FOR_A_RETRY))) {
            try {
                opener.neverRetried(call);
            } catch (LostRace e) {
                LOG.debug("The caller has just come back to key {}", call.row().hash());
            }
        }
    }

    private Duration pauseAfter(Purge pass) {
        return pass.sparedMany()
                ? AFTER_MANY_SPARED
                : pause(pass.rows() + pass.cases() == 0 ? whileIdle() : LONGEST_PAUSE);
    }

    /** There may be hundreds of tenants' databases, so their purges are rare, and do not come at one time. */
    private Duration whileIdle() {
        return WHILE_IDLE.multipliedBy(
                store.database().name() == null
                        ? 1
                        : ThreadLocalRandom.current().nextInt(6, 24));
    }

    private Duration pause(Duration longest) {
        return known.filter(time -> time.compareTo(longest) < 0).orElse(longest);
    }

    /** One record with a timestamp in the future keeps its segment, and all later ones, on the broker. */
    private Predicate<Position> stillInSource() {
        RecordSource source = scope.source();
        if (source == null || !retention.isAuto()) {
            return position -> false;
        }
        Map<Partition, Long> firstOffsets = new HashMap<>();
        return position -> position.offset()
                >= firstOffsets.computeIfAbsent(position.inPartition(), unused -> source.firstOffset(position));
    }
}
