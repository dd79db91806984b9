package io.github.kafkadedup.core.internal.loss;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.local.Witnesses;
import io.github.kafkadedup.core.internal.parking.SourceAway;
import io.github.kafkadedup.core.internal.rules.LossRules;
import io.github.kafkadedup.core.internal.rules.Progress;
import io.github.kafkadedup.core.internal.rules.Stamp;
import io.github.kafkadedup.core.internal.rules.Timeline;
import io.github.kafkadedup.core.internal.rules.Witness;
import io.github.kafkadedup.core.internal.store.Overview;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.operator.Loss;
import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Origin;
import io.github.kafkadedup.core.spi.content.Partition;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What this instance knows of one scope's losses, and when it has a {@link LossCheck} made. A scope of calls has no offsets to check. */
public final class LossWatch implements Losses {
    private static final Logger LOG = LoggerFactory.getLogger(LossWatch.class);
    private static final Duration BETWEEN_CHECKS = Duration.ofSeconds(5);
    private static final Duration BEFORE_A_REPLAY = Duration.ofSeconds(1);
    private static final Duration FOR_ANOTHERS_CHECK = Duration.ofSeconds(5);

    private static final int MOST_WITNESSES = 8;

    private final ScopeSettings scope;
    private final long inbox;
    private final LossWatch main;
    private final Store store;
    private final Witnesses witnesses;
    private final SteadyClock clock;
    private final ReentrantLock checking = new ReentrantLock();
    private final AtomicLong assignments = new AtomicLong(1);
    private final AtomicLong setbacks = new AtomicLong();
    private volatile long answered;
    private volatile LossRules rules;
    private volatile Moment checkedAt;
    private volatile boolean hasCommitted;
    private volatile boolean scanDiffers;
    private volatile long checkedWrites;
    private boolean hasLoggedOtherInbox;

    /** For a tenant's database, takes the same scope's watch on the main one. */
    public LossWatch(
            ScopeSettings scope,
            Store store,
            long inbox,
            Witnesses witnesses,
            SteadyClock clock,
            @Nullable LossWatch main) {
        this.inbox = inbox;
        this.main = main == null ? this : main;
        this.scope = scope;
        this.store = store;
        this.witnesses = witnesses;
        this.clock = clock;
        rules = new LossRules(Timeline.UNREAD, Map.of(), scope.effects() != Effects.TRANSACTIONAL);
        checkedAt = clock.now();
    }

    public LossRules rules() {
        return rules;
    }

    public Optional<Loss> loss() {
        LossRules known = rules;
        return LossRules.loss(known.timeline(), known.partitions().values());
    }

    /** Tells whether what began before the loss was noticed has had its lease, and its time to land. */
    public boolean hasLanded() {
        return ageOfLoss().stream().noneMatch(age -> age.compareTo(scope.lease().plus(scope.reconcileAfter())) < 0);
    }

    /** Returns how long ago the last loss was noticed. */
    public Optional<Duration> ageOfLoss() {
        Timeline timeline = rules.timeline();
        return Optional.ofNullable(timeline.lostAt())
                .map(lostAt -> checkedAt.age().plusMillis(timeline.now() - lostAt));
    }

    /** Returns about the database's time, without asking it. It is none from before the epoch. */
    public long millis() {
        Timeline timeline = rules.timeline();
        return Math.max(timeline.epoch(), timeline.now() + checkedAt.age().toMillis());
    }

    /** Returns a number that changes when earlier looks at the inbox may have been at a database that is gone. */
    public long setbacks() {
        return setbacks.get();
    }

    public void noteLostConnection() {
        setbacks.incrementAndGet();
    }

    @Override
    public void noteAssignment() {
        assignments.incrementAndGet();
    }

    /** Counts the reasons for a check that there have been. */
    private long questions() {
        return assignments.get() + witnesses.misses();
    }

    @Override
    public boolean mustWait(Position position) {
        return rules.handling(new Origin.Live(position)) == LossRules.Handling.WAIT;
    }

    /** Called before a look. Throws if a check is needed and cannot be made. */
    public void requireChecked(List<Operation> operations) {
        if (scope.source() != null && needsCheck(operations)) {
            exclusively(() -> {
                if (needsCheck(operations)) {
                    check(operations);
                }
            });
        }
    }

    /** As {@link #requireChecked}, for stored records. Another instance may have run some, and only its stamps would tell. */
    public void requireRecentCheck() {
        exclusively(() -> {
            if (isUnchecked() || checkedAt.isOlderThan(BEFORE_A_REPLAY)) {
                check(List.of());
            }
        });
    }

    /** Tells whether records must wait for a check. */
    public boolean isUnchecked() {
        return answered != questions();
    }

    private boolean needsCheck(List<Operation> operations) {
        LossRules known = rules;
        for (Operation operation : operations) {
            // Another instance may have run the case, and only its stamps would tell.
            if (operation.isReplay() && known.callsOutside() && checkedAt.isOlderThan(BEFORE_A_REPLAY)) {
                return true;
            }
            if (operation.origin() instanceof Origin.Live live
                    && !known.hasMet(live.at().inPartition())
                    && scope.recordSource().offsets().group(live.at().topic()) != null) {
                return true;
            }
        }
        return isUnchecked();
    }

    /** An idle instance has no looks. The scan shows it that its last check is gone, or that another has found a loss. */
    public void noteScan(Overview.Due due) {
        Timeline known = rules.timeline();
        if ((due.job() == Overview.Job.EPOCH && due.number() != known.epoch())
                || (due.job() == Overview.Job.VERSION && due.number() < known.version())) {
            scanDiffers = true;
        }
    }

    public boolean isCheckDue() {
        boolean hasNews = hasCommitted || witnesses.writes() != checkedWrites;
        return scope.recordSource().isReady()
                && (isUnchecked()
                        || scanDiffers
                        || ((hasNews || rules.suspectsWait()) && checkedAt.isOlderThan(BETWEEN_CHECKS))
                        || (rules.isRereading() && checkedAt.isOlderThan(Duration.ofMillis(500))));
    }

    public void check() {
        exclusively(() -> check(List.of()));
    }

    private void exclusively(Runnable action) {
        try {
            LostRace.unless(checking.tryLock(FOR_ANOTHERS_CHECK.toMillis(), TimeUnit.MILLISECONDS));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw LostRace.happened();
        }
        try {
            action.run();
        } finally {
            checking.unlock();
        }
    }

    private void check(List<Operation> operations) {
        long asked = questions();
        long writes = witnesses.writes();
        hasCommitted = false;
        Stamp own = ownStamp();
        Map<Partition, Long> inHand = new HashMap<>();
        for (Operation operation : operations) {
            if (operation.origin() instanceof Origin.Live live) {
                inHand.merge(live.at().inPartition(), live.at().offset(), Math::min);
            }
        }
        LossCheck check = new LossCheck(scope, rules, own, fromMain(tables -> Evidence.gather(scope, tables, inbox)));
        adopt(
                Store.retrying(() -> store.transaction(tables -> check.run(tables, inHand, writes != checkedWrites))),
                own);
        scanDiffers = false;
        checkedWrites = writes;
        answered = asked;
    }

    /** While the main database is away, this one is not, so to its records that is like a broker which is. */
    private <T> T fromMain(Function<Tables, T> read) {
        return main.equals(this)
                ? read.apply(store.tables())
                : SourceAway.asking(() -> {
                    main.requireChecked(List.of());
                    return read.apply(main.store.tables());
                });
    }

    private void adopt(LossCheck.Result result, Stamp own) {
        Timeline timeline = result.rules().timeline();
        LossRules next = scope.hasTenants() && timeline.lostAt() != null
                ? withPostponed(result.rules(), timeline.lostAt())
                : result.rules();
        boolean isNew = timeline.epoch() != own.epoch() || timeline.inbox() != own.inbox();
        if (isNew) {
            witnesses.beginEpoch(timeline.epoch());
        }
        witnesses.noteChecked(own.witnesses(), result.there()::contains);
        // This instance's commits will replace the stamps that it has read.
        result.there().stream()
                .sorted(Comparator.comparingLong(Witness::millis))
                .forEach(witnesses::noteSeen);
        if (result.report() != null) {
            LOG.error("Scope {}{}: {}", scope.name(), store.database().where(), result.report());
        }
        if (result.ofOtherInbox() && main.equals(this) && !hasLoggedOtherInbox) {
            hasLoggedOtherInbox = true;
            LOG.warn(
                    "Scope {}: its offsets were committed with another inbox, such as that of another database. Nothing is read again",
                    scope.name());
        }
        // In this order, or a loss would seem as old as the check before it for a moment.
        checkedAt = clock.now();
        setRules(next);
        if (isNew) {
            setbacks.incrementAndGet();
        }
    }

    /** Called behind the check. Whoever has read the loss again has first postponed what it could not run. */
    private LossRules withPostponed(LossRules checked, long lostAt) {
        LossRules next = checked.withPostponed(fromMain(tables ->
                tables.postponed().longestWait(scope.name(), store.database().name())));
        if (!next.hasUnreadLoss() && !next.suspectsWait()) {
            store.tables().timelines().noteClear(scope.name(), lostAt);
        }
        return next;
    }

    private void setRules(LossRules next) {
        if (rules.isRereading() && !next.isRereading()) {
            LOG.info(
                    "Scope {}{}: all lost records that the topics still have were read again",
                    scope.name(),
                    store.database().where());
        }
        rules = next;
    }

    private static Stamp stamp(LossRules known, List<Witness> some) {
        long origin = known.partitions().values().stream()
                .mapToLong(Progress::origin)
                .max()
                .orElse(Progress.NOWHERE);
        return new Stamp(known.timeline().inbox(), known.timeline().epoch(), origin, some);
    }

    /** The epoch is read first. A lost witness under an old one is passed over, and under a new one it would be a second loss. */
    public Stamp ownStamp() {
        LossRules known = rules;
        return stamp(known, witnesses.all());
    }

    @Override
    public @Nullable String stamp(int room) {
        hasCommitted = true;
        return isUnchecked()
                ? null
                : ownStamp().cutTo(Math.min(MOST_WITNESSES, room)).toString();
    }

    @Override
    public long writes() {
        return witnesses.writes();
    }

    @Override
    public Collection<Stretch> stretches() {
        return Rereads.stretches(rules);
    }

    @Override
    public void rewound(Stretch stretch) {
        move(stretch, (progress, now) -> progress.rewound());
    }

    @Override
    public void reread(Stretch stretch) {
        move(stretch, Progress::reread);
    }

    /** The check behind it shows the change, and any newer loss that has made it void. */
    private void move(Stretch stretch, BiFunction<Progress, Long, Progress> change) {
        exclusively(() -> {
            Progress own = rules.partitions().get(stretch.partition());
            if (own != null) {
                new Rereads(scope.name(), store).advance(own.reader(), stretch, change);
            }
            check(List.of());
        });
    }
}
