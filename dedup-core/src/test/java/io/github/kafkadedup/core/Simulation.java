package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.cases.CaseWaker;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Dialects;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.local.DeliveryGate.Intake;
import io.github.kafkadedup.core.internal.local.Outages;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.outbox.RelayRound;
import io.github.kafkadedup.core.internal.results.Results;
import io.github.kafkadedup.core.internal.rules.CommitOrder;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.runtime.Inbox;
import io.github.kafkadedup.core.internal.runtime.ScopeInInbox;
import io.github.kafkadedup.core.internal.runtime.ScopeParts;
import io.github.kafkadedup.core.internal.runtime.SharedParts;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.transaction.AfterCommitHooks;
import io.github.kafkadedup.core.internal.transaction.DataAccess;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Offsets;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.ScopeSpec;
import io.github.kafkadedup.core.spi.Sends;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import io.github.kafkadedup.test.internal.Dump;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Assertions;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.Ordered;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Two owners of one partition, the worker and an operator, on the real engine and its real SQL. H2 stands in for the
 * database, since it runs on its caller's thread and so leaves nothing to chance.
 */
final class Simulation implements AutoCloseable {
    private static final List<String> LOG = List.of("A", "B", "A", "C");
    private static final Duration LEASE = Duration.ofSeconds(30);
    private static final Duration RECONCILE_AFTER = Duration.ofSeconds(30);

    private static final Scheduler NO_THREADS = new Scheduler();

    static {
        NO_THREADS.close();
    }

    private final String url =
            "jdbc:h2:mem:" + UUID.randomUUID() + ";LOCK_TIMEOUT=1;QUERY_CACHE_SIZE=100;TRACE_LEVEL_FILE=0";
    private final SingleConnectionDataSource own = new SingleConnectionDataSource(url, true);
    private final JdbcTemplate inspector = new JdbcTemplate(own);
    private final List<Actor> actors = new ArrayList<>();
    private final List<String> charges = new ArrayList<>();
    private final Set<String> settledByHand = new HashSet<>();
    private final List<String> broker = new ArrayList<>();
    private final Sabotage sabotage;
    private Schedule schedule = new Schedule(0);
    private Effects effects;
    private int committed;
    private RetryPolicy retry;
    private int refusals;
    private boolean ordered;
    private CommitOrder order;

    private long lastClaim;
    private Group group;
    private Actor owner;
    private Dump dump;
    private int restores;
    private boolean offsetsAreAhead;

    /** A guard that is taken away. */
    enum Sabotage {
        NONE,
        /** A compare-and-set on the inbox that loses is reported as won. */
        NO_FENCE,
        /** Offsets are committed without their metadata. */
        NO_STAMPS,
        /** A step that has started and not ended is not seen. */
        NO_START_OF_STEPS,
        /** The relay takes a key's newest sends first. */
        NO_ORDER_OF_SENDS
    }

    Simulation(Sabotage sabotage) throws SQLException {
        this.sabotage = sabotage;
        Schema.create(own);
        inspector.execute("CREATE ALIAS SIMULATED_NOW FOR '" + Schedule.class.getName() + ".now'");
        inspector.execute("CREATE TABLE ledger (seq BIGINT AUTO_INCREMENT PRIMARY KEY, entry VARCHAR(1))");
        for (String name : List.of("owner 1", "owner 2", "worker", "operator")) {
            actors.add(new Actor(name));
        }
        new Operator(own).createScope(Rig.SCOPE, KeySource.BUSINESS_KEY, 1);
        inspector.execute("UPDATE dedup_scope SET has_reconciler = TRUE, compensation_topic = 'compensation'");
    }

    /** Returns the steps that were taken. */
    List<String> run(long seed) throws Exception {
        Stream.of(
                        "dedup_inbox",
                        "dedup_case",
                        "dedup_case_event",
                        "dedup_run",
                        "dedup_step",
                        "dedup_outbox",
                        "dedup_sending",
                        "dedup_timeline",
                        "dedup_progress",
                        "dedup_suspect",
                        "dedup_scope_event",
                        "ledger")
                .forEach(table -> inspector.update("DELETE FROM " + table));
        schedule = new Schedule(seed);
        effects = List.of(EXTERNAL, STEPS, EXTERNAL, TRANSACTIONAL, STEPS, EXTERNAL, STEPS)
                .get((int) (seed % 7));
        // FAILED cases are left to a person, retried for a while, or retried for longer than the schedule lasts.
        retry = RetryPolicy.of(
                2, Duration.ZERO, Duration.ofMinutes(List.of(0, 1, 10_000).get((int) (seed % 3))));
        // In one schedule of five the gateway begins by refusing records of different Kafka keys, until that is an
        // outage.
        ordered = seed % 5 != 4;
        order = CommitOrder.of(effects, true, true, seed % 2 == 0);
        refusals = ordered ? 0 : 1 + (int) (seed % 3);
        charges.clear();
        broker.clear();
        settledByHand.clear();
        committed = 0;
        lastClaim = 0;
        restores = seed % 11 == 1 ? 1 + (int) (seed % 2) : 0;
        group = new Group(restores > 0 ? "group" : null);
        group.end = LOG.size();
        owner = null;
        dump = null;
        actors.forEach(Actor::restart);
        try {
            schedule.interleave(List.of(
                    actors.get(0).repeat(ordered ? 6 : 10, ordered ? Actor::consume : Actor::consumeAndWork),
                    actors.get(1).repeat(ordered ? 6 : 2, Actor::consume),
                    actors.get(2).repeat(ordered ? 6 : 2, Actor::work),
                    actors.get(3).repeat(4, Actor::decide),
                    this::goBackInTime));
            heal();
            check();
        } catch (AssertionError | ExecutionException e) {
            throw new AssertionError(
                    "Replay this with -Ddedup.simulation.seed=" + seed + "\n" + String.join("\n", schedule.trace), e);
        }
        return schedule.trace;
    }

    /** A person declares only a loss that no committed offset is ahead of: of work that was under way, or of a replay. */
    private void goBackInTime() {
        for (int time = 0; time < restores; time++) {
            schedule.letOthersRun();
            if (dump == null || schedule.oneIn(2)) {
                dump = new Dump(own);
                offsetsAreAhead = false;
                schedule.trace.add("a dump is taken");
            }
            schedule.letOthersRun();
            actors.forEach(Actor::cutConnections);
            dump.restore();
            schedule.now += 2000;
            schedule.trace.add(
                    offsetsAreAhead ? "a restore leaves the offsets ahead" : "a restore is declared by hand");
            if (!offsetsAreAhead) {
                new Operator(actors.get(3).quietStore()).recover(Rig.SCOPE, Instant.EPOCH, Intent.of("operator", ""));
            }
            offsetsAreAhead = false;
        }
    }

    private boolean isRereading() {
        return inspector.queryForObject("SELECT COUNT(*) FROM dedup_progress WHERE stage <> 'WHOLE'", Long.class) > 0;
    }

    private void heal() {
        schedule.healed = true;
        Actor survivor = actors.get(0);
        survivor.restart();
        for (int round = 0;
                (round == 0 && restores > 0)
                        || isRereading()
                        || committed < LOG.size()
                        || openCases() > 0
                        || !storedOrders().isEmpty();
                round++) {
            assertThat(round).as("rounds until everything is settled").isLessThan(40);
            schedule.now += 400_000;
            survivor.consume();
            survivor.work();
            schedule.now += LEASE.plus(RECONCILE_AFTER).toMillis();
            survivor.decide();
        }
    }

    /** Returns what has happened to cases in the last schedule, and whether an instance has had an outage. */
    Set<String> events() {
        Set<String> events = new HashSet<>(inspector.queryForList("SELECT action FROM dedup_case_event", String.class));
        events.addAll(inspector.queryForList("SELECT error FROM dedup_case", String.class));
        inspector
                .queryForList(
                        "SELECT CONCAT(actor, ' ', action) FROM dedup_case_event WHERE note LIKE '%step%'",
                        String.class)
                .forEach(event -> events.add("a step: " + event));
        if (broker.stream().distinct().count() < broker.size()) {
            events.add("a send has arrived twice");
        }
        schedule.trace.stream()
                .filter(step -> step.matches("an outage.*|a restore.*"))
                .forEach(events::add);
        return events;
    }

    private long openCases() {
        return inspector.queryForObject("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL", Long.class);
    }

    private List<UUID> storedOrders() {
        return inspector.queryForList("SELECT DISTINCT order_hash FROM dedup_outbox", UUID.class);
    }

    private void check() {
        List<String> ledger = inspector.queryForList("SELECT entry FROM ledger ORDER BY seq", String.class);
        List<String> owed =
                LOG.stream().filter(record -> !settledByHand.contains(record)).toList();
        assertThat(ledger).as("the ledger").doesNotHaveDuplicates();
        if (ordered) {
            assertThat(ledger).as("the ledger").isSorted();
        }
        assertThat(charges).as("the charges").doesNotHaveDuplicates();
        assertThat(ledger.containsAll(owed) && (effects == TRANSACTIONAL || charges.containsAll(owed)))
                .as("every effect, of " + ledger + charges)
                .isTrue();
        if (effects == STEPS) {
            assertThat(charges)
                    .as("the second steps")
                    .containsAll(
                            owed.stream().map(record -> effect("ship", record)).toList());
        }
        // These sends have no ids, so those of work that runs again would look new.
        if (effects != EXTERNAL && restores == 0) {
            List<String> firstCopies =
                    broker.stream().distinct().map(send -> send.substring(0, 1)).toList();
            assertThat(firstCopies).as("the sends").containsExactlyInAnyOrderElementsOf(ledger);
            assertThat(ordered ? firstCopies : ledger)
                    .as("the order of the sends")
                    .isEqualTo(ledger);
        }
    }

    /** Names what a step, or with null the whole work, does outside. */
    private static String effect(String step, String record) {
        return "ship".equals(step) ? "ship " + record : record;
    }

    /** One process. It has a second connection for what it writes beside an open transaction. */
    private final class Actor implements Publisher {
        private final String name;
        private final Connection connection = DriverManager.getConnection(url);
        private final Connection second = DriverManager.getConnection(url);
        private final DataSource beside = new SingleConnectionDataSource(simulated(second), true);
        private final FaultyDataSource dataSource =
                new FaultyDataSource(new SingleConnectionDataSource(simulated(connection), true) {
                    @Override
                    public Connection getConnection() throws SQLException {
                        return TransactionSynchronizationManager.isActualTransactionActive()
                                ? beside.getConnection()
                                : super.getConnection();
                    }
                });
        private final JdbcTemplate jdbc = new JdbcTemplate(dataSource);
        private final SteadyClock clock = () -> 1_000_000 * schedule.now;
        private final Database database = Database.open(dataSource, null, NO_THREADS);
        private Store store = new Store(database, clock);
        private ScopeInInbox scope;
        Outages outages;
        private CaseWaker waker;
        private Records records;
        private boolean dead;
        private boolean isCut;
        private int offset;
        private long claimed;

        Actor(String name) throws SQLException {
            this.name = name;
            dataSource.intercept(this::execute);
        }

        private String simulated(String sql) {
            String timed = sql.replace(Dialects.of("h2").now(), "SIMULATED_NOW()");
            return switch (sabotage) {
                case NO_ORDER_OF_SENDS -> timed.replace("ORDER BY order_hash, id", "ORDER BY order_hash, id DESC");
                case NO_START_OF_STEPS ->
                    timed.replace(
                                    "WHERE key_hash = ? ORDER BY step_no",
                                    "WHERE key_hash = ? AND state <> 'STARTED' ORDER BY step_no")
                            .replaceFirst("INSERT( INTO \\S*dedup_step \\(key_hash, attempt)", "MERGE$1");
                default -> timed;
            };
        }

        private Connection simulated(Connection real) {
            return ProxyFactory.getProxy(Connection.class, (MethodInterceptor) call ->
                    AopUtils.invokeJoinpointUsingReflection(
                            real,
                            call.getMethod(),
                            Stream.of(call.getArguments())
                                    .map(argument -> argument instanceof String sql ? simulated(sql) : argument)
                                    .toArray()));
        }

        private Object execute(FaultyDataSource.Execution call) throws SQLException {
            step(call.sql().strip().lines().findFirst().orElseThrow());
            if (call.inserts("dedup_inbox") || call.updates("dedup_inbox", "fingerprint")) {
                claimed = lastClaim = schedule.now;
            }
            Object answer = call.proceed();
            mayCrash();
            return sabotage == Sabotage.NO_FENCE && call.updates("dedup_inbox") ? 1 : answer;
        }

        private void step(String what) throws SQLException {
            if (!dead) {
                schedule.step(name + ": " + what);
            }
            mayCrash();
            if (isCut) {
                isCut = false;
                throw new SQLException("The database has been restored", "08006");
            }
        }

        void cutConnections() {
            Assertions.assertDoesNotThrow(() -> {
                connection.rollback();
                second.rollback();
            });
            isCut = true;
            dead |= schedule.oneIn(2);
        }

        /** Its statements are no steps of the schedule. */
        Store quietStore() {
            return new Store(
                    Database.open(
                            new SingleConnectionDataSource(
                                    simulated(Assertions.assertDoesNotThrow(() -> own.getConnection())), true),
                            null,
                            NO_THREADS),
                    clock);
        }

        private void mayCrash() throws SQLException {
            // A crash forgets the failures in a row, so they would seldom come to an outage.
            if (!dead && schedule.oneIn(refusals > 0 ? 1200 : 120)) {
                dead = true;
                schedule.trace.add(name + " crashes");
                connection.rollback();
                second.rollback();
            }
            if (dead) {
                throw new SQLException("crashed", "08006");
            }
        }

        void restart() {
            dead = false;
            isCut = false;
            owner = this.equals(owner) ? null : owner;
            offset = committed;
            Inbox inbox = Inbox.of(
                    database,
                    new DataAccess(new JdbcTransactionManager(dataSource), dataSource, new AfterCommitHooks(), null),
                    "simulated",
                    NO_THREADS,
                    clock);
            var shared = new SharedParts(
                    NO_THREADS,
                    clock,
                    new Locks(null, LEASE, false),
                    new Results(null),
                    () -> Intake.ALL,
                    new Semaphore(1));
            store = inbox.store();
            // Start-up is no part of the schedule.
            dataSource.heal();
            records = new Records(
                    source -> {
                        ScopeSpec spec = Records.spec(effects, effects == EXTERNAL, "calls", source);
                        var settings = new ScopeSettings(spec, LEASE, RECONCILE_AFTER, retry, 1000, 1, true);
                        ScopeParts parts = ScopeParts.of(settings, shared, database.pool());
                        outages = parts.outages();
                        scope = new ScopeInInbox(parts, order, inbox, null);
                        return scope.engine();
                    },
                    this::listen);
            waker = scope.newWaker();
            dataSource.intercept(this::execute);
            LOG.forEach(records::append);
            records.ordered = ordered;
            records.group = group;
            records.reconciler = record -> {
                step("asks about " + record);
                return !charges.contains(record)
                        ? Verdict.didNotHappen()
                        : schedule.oneIn(4) ? Verdict.cannotTell() : Verdict.happened(book(record));
            };
        }

        private int book(String record) {
            return jdbc.update("INSERT INTO ledger (entry) VALUES (?)", record);
        }

        private Object listen(String record) throws Exception {
            if (schedule.oneIn(5) || (!schedule.healed && refusals > 0)) {
                refusals -= outages.of(null).isOn() ? 1 : 0;
                throw new ConnectException();
            }
            if (effects == EXTERNAL) {
                callOutside(record);
                return book(record);
            }
            if (effects == STEPS) {
                String receipt = Step.named("charge")
                        .retryOn(ConnectException.class)
                        .reconcile(key -> {
                            step("asks about " + record);
                            return !charges.contains(record)
                                    ? Verdict.didNotHappen()
                                    : schedule.oneIn(4) ? Verdict.cannotTell() : Verdict.happened(record);
                        })
                        .call(String.class, key -> callOutside(record));
                assertThat(receipt).isEqualTo(record);
                // Only the operator settles this one.
                Step.named("ship").retryOn(ConnectException.class).run(key -> callOutside(effect("ship", record)));
            }
            int booked = book(record);
            byte[] value = (record + schedule.trace.size()).getBytes(UTF_8);
            Sends.current()
                    .store(
                            this,
                            new Message(
                                    "events",
                                    null,
                                    null,
                                    new Original(Original.Kept.ORIGINAL, new byte[1], value, List.of()),
                                    100));
            if (schedule.oneIn(10)) {
                throw new IllegalStateException("It fails at its very end");
            }
            return booked;
        }

        private String callOutside(String effect) throws Exception {
            step("calls for " + effect);
            if (effects == STEPS && schedule.oneIn(10)) {
                throw new ConnectException();
            }
            // A call later than this is past the promise's stated limit.
            if (schedule.oneIn(8)
                    || schedule.now - claimed >= LEASE.plus(RECONCILE_AFTER).toMillis()) {
                throw new SocketTimeoutException("The request is lost");
            }
            charges.add(effect);
            if (schedule.oneIn(5)) {
                throw new SocketTimeoutException("The reply is lost");
            }
            return effect;
        }

        @Override
        public String name() {
            return "events";
        }

        @Override
        public String cluster() {
            return "simulated";
        }

        /** All sends have one order, so it stops at the first that is lost. */
        @Override
        public List<Receipt> publish(List<Ordered> messages, Progress progress) {
            List<Receipt> receipts = new ArrayList<>(Collections.nCopies(messages.size(), Receipt.LEFT_OUT));
            try {
                for (int i = 0; i < messages.size() && !schedule.oneIn(6); i++) {
                    step("publishes");
                    broker.add(new String(messages.get(i).message().bytes().value(), UTF_8));
                    receipts.set(i, schedule.oneIn(6) ? Receipt.LEFT_OUT : Receipt.ARRIVED);
                }
            } catch (SQLException crashed) {
                throw new InboxException(crashed);
            }
            return receipts;
        }

        @Override
        public void close() {}

        private void relay() {
            if (!storedOrders().isEmpty() && !schedule.oneIn(2)) {
                String relay = inspector.queryForObject("SELECT MIN(relay) FROM dedup_outbox", String.class);
                new RelayRound(store.tables(), relay, this, topics -> {})
                        .run(storedOrders(), schedule.oneIn(2) ? 1 : 10);
            }
        }

        Runnable repeat(int times, java.util.function.Consumer<Actor> action) {
            return () -> {
                for (int i = 0; i < times; i++) {
                    try {
                        action.accept(this);
                    } catch (InboxException | LostRace backgroundJobsTryAgain) {
                        schedule.trace.add(name + " gives up its round");
                    }
                    if (outages.ends() > 0) {
                        schedule.trace.add("an outage has ended");
                    }
                    if (dead) {
                        restart();
                    }
                }
            };
        }

        /** Does what a consumer does between two polls. Only the partition's owner can commit. */
        private void followLosses() {
            Losses losses = records.engine.losses();
            if (!this.equals(owner)) {
                owner = this;
                offset = committed;
                losses.noteAssignment();
            }
            if (scope.losses().isCheckDue()) {
                scope.losses().check();
            }
            for (Losses.Stretch stretch : losses.stretches()) {
                if (stretch.rewindTo() != null && this.equals(owner)) {
                    offset = (int) Math.min(offset, stretch.rewindTo());
                    commit();
                    losses.rewound(stretch);
                } else if (stretch.rewindTo() == null && offset >= stretch.end()) {
                    losses.reread(stretch);
                }
            }
        }

        private void commit() {
            String stamp = sabotage == Sabotage.NO_STAMPS
                    ? ""
                    : records.engine.losses().stamp(8);
            committed = offset;
            group.committed = new Offsets.Committed(
                    offset, stamp != null ? stamp : group.committed == null ? "" : group.committed.metadata());
        }

        void consume() {
            if (restores > 0) {
                followLosses();
            }
            Dump before = dump;

            int end = Math.min(LOG.size(), offset + (effects == TRANSACTIONAL && schedule.oneIn(2) ? 3 : 1));
            List<String> positions = IntStream.range(offset, end)
                    .mapToObj(i -> "topic/0/" + i + "/0")
                    .toList();
            List<Outcome<Object>> outcomes = records.deliver(positions);
            for (int i = 0; i < outcomes.size() && !dead; i++) {
                Outcome<Object> outcome = outcomes.get(i);
                if (outcome instanceof Outcome.Failed<Object> failed && (refusals > 0 || schedule.oneIn(2))) {
                    outcome = records.engine.park(records.operation(positions.get(i)), failed.cause());
                }
                if (!Engine.isSettled(outcome)) {
                    return;
                }
                offset++;
                if (restores == 0) {
                    committed = Math.max(committed, offset);
                } else if (this.equals(owner)) {
                    commit();
                    offsetsAreAhead |= outcome instanceof Outcome.Ran && before == dump;
                }
            }
            relay();
        }

        /** An outage is one instance's view, which its live records and its cases share. */
        void consumeAndWork() {
            consume();
            work();
        }

        void work() {
            scope.newSweeper().round();
            if (waker.isDue()) {
                waker.wakeAll();
            }
            if (schedule.healed || schedule.oneIn(4)) {
                CaseWaker.sweep(store, List.of(Rig.SCOPE));
            }
            for (StoredCase due : store.tables().caseQueries().due(Rig.SCOPE, 50)) {
                try {
                    scope.newWorker().handle(due);
                } catch (LostRace changedMeanwhile) {
                    schedule.trace.add(
                            name + " leaves the case at " + due.view().position());
                }
            }
            relay();
        }

        /** Says only what is true when it looks, but may be slow to say it. */
        void decide() {

            Operator operator = new Operator(store);
            for (Case parked : operator.cases(CaseFilter.open(Rig.SCOPE), 0, 10)) {
                String record = parked.key().label();
                boolean landed =
                        schedule.now - lastClaim >= LEASE.plus(RECONCILE_AFTER).toMillis();
                Decision decision = Decision.REPLAY;
                if (schedule.oneIn(10)) {
                    decision = Decision.DISCARD;
                } else if (parked.reason() == Reason.UNKNOWN
                        && (parked.contested() || "ship".equals(parked.step()) || schedule.oneIn(3))) {
                    decision = charges.contains(effect(parked.step(), record))
                            ? Decision.SUCCEEDED
                            : landed ? Decision.DID_NOT_HAPPEN : Decision.RECONCILE;
                }
                if (decision == Decision.DISCARD || (decision == Decision.SUCCEEDED && parked.step() == null)) {
                    settledByHand.add(record);
                }
                if (!schedule.healed || parked.waitsForPerson()) {
                    schedule.trace.add(name + " decides " + decision + " for " + parked.position());
                    BulkDecision bulk = operator.decisions(decision, name, parked.step() == null ? "" : "step");
                    (decision == Decision.SUCCEEDED && "charge".equals(parked.step())
                                    ? bulk.stepResult('"' + record + '"')
                                    : bulk)
                            .submit(parked);
                }
            }
        }
    }

    @Override
    public void close() throws SQLException {
        for (Actor actor : actors) {
            actor.connection.close();
            actor.second.close();
        }
        own.destroy();
    }
}
