package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.cases.CaseWaker;
import io.github.kafkadedup.core.internal.cases.CaseWorker;
import io.github.kafkadedup.core.internal.cases.ExpiredLeaseSweeper;
import io.github.kafkadedup.core.internal.engine.DeliveryGate;
import io.github.kafkadedup.core.internal.engine.ScopeContext;
import io.github.kafkadedup.core.internal.engine.ScopeEngine;
import io.github.kafkadedup.core.internal.engine.ScopeStats;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Dialects;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.outbox.Outbox;
import io.github.kafkadedup.core.internal.outbox.SendingTransaction;
import io.github.kafkadedup.core.internal.recovery.CrashMarks;
import io.github.kafkadedup.core.internal.recovery.OutageTracker;
import io.github.kafkadedup.core.internal.recovery.Rollbacks;
import io.github.kafkadedup.core.internal.recovery.UnreadableHere;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.WorkTransaction;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.TransactionDefinition;

/**
 * Two owners of one partition, the worker and an operator, on the real engine and its real SQL. H2 stands in for the
 * database, since it runs on its caller's thread and so leaves nothing to chance.
 */
final class Simulation implements AutoCloseable {
    private static final List<String> LOG = List.of("A", "B", "A", "C");
    private static final Duration LEASE = Duration.ofSeconds(30);
    private static final Duration RECONCILE_AFTER = Duration.ofSeconds(30);

    private final String url =
            "jdbc:h2:mem:" + UUID.randomUUID() + ";LOCK_TIMEOUT=1;QUERY_CACHE_SIZE=100;TRACE_LEVEL_FILE=0";
    private final SingleConnectionDataSource own = new SingleConnectionDataSource(url, true);
    private final JdbcTemplate inspector = new JdbcTemplate(own);
    private final List<Actor> actors = new ArrayList<>();
    private final List<String> charges = new ArrayList<>();
    private final Set<String> settledByHand = new HashSet<>();
    private final boolean unfenced;
    private Schedule schedule = new Schedule(0);
    private Effects effects;
    private int committed;
    private RetryPolicy retry;
    private int refusals;
    private boolean ordered;

    private long lastClaim;

    Simulation(boolean unfenced) throws SQLException {
        this.unfenced = unfenced;
        Schema.create(own);
        inspector.execute("CREATE ALIAS SIMULATED_NOW FOR '" + Schedule.class.getName() + ".now'");
        inspector.execute("CREATE TABLE ledger (seq BIGINT AUTO_INCREMENT PRIMARY KEY, entry VARCHAR(1))");
        for (String name : List.of("owner 1", "owner 2", "worker", "operator")) {
            actors.add(new Actor(name));
        }
        new Operator(own).createScope(Rig.SCOPE, KeySource.BUSINESS_KEY, 1);
        inspector.execute("UPDATE dedup_scope SET has_reconciler = TRUE");
    }

    /** Returns the steps that were taken. */
    List<String> run(long seed) throws Exception {
        Stream.of("dedup_inbox", "dedup_case", "dedup_case_event", "dedup_run", "ledger")
                .forEach(table -> inspector.update("DELETE FROM " + table));
        schedule = new Schedule(seed);
        effects = seed % 4 == 3 ? TRANSACTIONAL : EXTERNAL;
        // FAILED cases are left to a person, retried for a while, or retried for longer than the schedule lasts.
        retry = RetryPolicy.of(
                2, Duration.ZERO, Duration.ofMinutes(List.of(0, 1, 10_000).get((int) (seed % 3))));
        // In one schedule of five the gateway begins by refusing records of different Kafka keys, which is an outage.
        ordered = seed % 5 != 4;
        refusals = ordered ? 0 : 7;
        charges.clear();
        settledByHand.clear();
        committed = 0;
        lastClaim = 0;
        actors.forEach(Actor::restart);
        try {
            schedule.interleave(List.of(
                    actors.get(0).repeat(6, ordered ? Actor::consume : Actor::consumeAndWork),
                            actors.get(1).repeat(6, Actor::consume),
                    actors.get(2).repeat(6, Actor::work), actors.get(3).repeat(4, Actor::decide)));
            heal();
            check();
        } catch (AssertionError | ExecutionException e) {
            throw new AssertionError(
                    "Replay this with -Ddedup.simulation.seed=" + seed + "\n" + String.join("\n", schedule.trace), e);
        }
        return schedule.trace;
    }

    private void heal() {
        schedule.healed = true;
        Actor survivor = actors.get(0);
        survivor.restart();
        for (int round = 0; committed < LOG.size() || openCases() > 0; round++) {
            assertThat(round).as("rounds until everything is settled").isLessThan(40);
            schedule.now += 400_000;
            survivor.consume();
            survivor.work();
            survivor.decide();
        }
    }

    /** Returns what has happened to cases in the last schedule, and whether an instance has had an outage. */
    Set<String> events() {
        Set<String> events = new HashSet<>(inspector.queryForList("SELECT action FROM dedup_case_event", String.class));
        events.addAll(inspector.queryForList("SELECT error FROM dedup_case", String.class));
        schedule.trace.stream().filter(step -> step.startsWith("an outage")).forEach(events::add);
        return events;
    }

    private long openCases() {
        return inspector.queryForObject("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL", Long.class);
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
    }

    /** One process, with one connection. */
    private final class Actor {
        private final String name;
        private final Connection connection = DriverManager.getConnection(url);
        private final FaultyDataSource dataSource =
                new FaultyDataSource(new SingleConnectionDataSource(withSimulatedClock(), true));
        private final JdbcTemplate jdbc = new JdbcTemplate(dataSource);
        private final Store store = new Store(new Database(dataSource));
        private ScopeEngine engine;
        private CaseWaker waker;
        private Records records;
        private boolean dead;
        private int offset;
        private long claimed;

        Actor(String name) throws SQLException {
            this.name = name;
            dataSource.intercept(this::execute);
        }

        private Connection withSimulatedClock() {
            return ProxyFactory.getProxy(Connection.class, (MethodInterceptor) call ->
                    AopUtils.invokeJoinpointUsingReflection(
                            connection,
                            call.getMethod(),
                            Stream.of(call.getArguments())
                                    .map(argument -> argument instanceof String sql
                                            ? sql.replace(Dialects.of("h2").now(), "SIMULATED_NOW()")
                                            : argument)
                                    .toArray()));
        }

        private Object execute(FaultyDataSource.Call call) throws SQLException {
            step(call.sql().strip().lines().findFirst().orElseThrow());
            if (call.sql().contains("INSERT INTO dedup_inbox") || call.sql().contains("SET state = ?, attempt = ?,")) {
                claimed = lastClaim = schedule.now;
            }
            Object answer = call.proceed();
            mayCrash();
            return unfenced && call.sql().contains("UPDATE dedup_inbox") ? 1 : answer;
        }

        private void step(String what) throws SQLException {
            if (!dead) {
                schedule.step(name + ": " + what);
            }
            mayCrash();
        }

        private void mayCrash() throws SQLException {
            if (!dead && schedule.oneIn(120)) {
                dead = true;
                schedule.trace.add(name + " crashes");
                connection.rollback();
            }
            if (dead) {
                throw new SQLException("crashed", "08006");
            }
        }

        void restart() {
            dead = false;
            offset = committed;
            records = new Records(
                    source -> engine = new ScopeEngine(new ScopeContext(
                            Records.spec(effects, effects == EXTERNAL, "calls", source),
                            store,
                            new SendingTransaction(
                                    new WorkTransaction(
                                            store.database(),
                                            new JdbcTransactionManager(dataSource),
                                            TransactionDefinition.withDefaults()),
                                    new Outbox(store, "simulated", task -> {}),
                                    Rig.SCOPE,
                                    true),
                            new Locks(null, LEASE, false),
                            new DeliveryGate(),
                            LEASE,
                            RECONCILE_AFTER,
                            1000,
                            retry,
                            new ScopeStats(Rig.SCOPE),
                            new OutageTracker(Rig.SCOPE, Duration.ZERO, Duration.ZERO),
                            new CrashMarks(store, Rig.SCOPE, retry, new Semaphore(1)),
                            new Rollbacks(),
                            new UnreadableHere())),
                    this::listen);
            waker = new CaseWaker(engine.scope(), records, Long.MAX_VALUE);
            LOG.forEach(records::append);
            records.ordered = ordered;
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
            if (schedule.oneIn(5) || (!schedule.healed && refusals-- > 0)) {
                throw new ConnectException();
            }
            if (effects == EXTERNAL) {
                step("charges " + record);
                // A call later than this is past the promise's stated limit.
                if (schedule.oneIn(8)
                        || schedule.now - claimed >= LEASE.plus(RECONCILE_AFTER).toMillis()) {
                    throw new SocketTimeoutException("The request is lost");
                }
                charges.add(record);
                if (schedule.oneIn(5)) {
                    throw new SocketTimeoutException("The reply is lost");
                }
            }
            return book(record);
        }

        Runnable repeat(int times, java.util.function.Consumer<Actor> action) {
            return () -> {
                for (int i = 0; i < times; i++) {
                    try {
                        action.accept(this);
                    } catch (InboxException | LostRace backgroundJobsTryAgain) {
                        schedule.trace.add(name + " gives up its round");
                    }
                    if (engine.scope().outage().ends() > 0) {
                        schedule.trace.add("an outage has ended");
                    }
                    if (dead) {
                        restart();
                    }
                }
            };
        }

        void consume() {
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
                committed = Math.max(committed, ++offset);
            }
        }

        /** An outage is one instance's view, which its live records and its cases share. */
        void consumeAndWork() {
            consume();
            work();
        }

        void work() {
            new ExpiredLeaseSweeper(engine).round();
            if (waker.isDue()) {
                waker.wakeAll();
            }
            if (schedule.healed || schedule.oneIn(4)) {
                CaseWaker.sweep(store, List.of(Rig.SCOPE));
            }
            for (StoredCase due : store.tables().caseQueries().due(Rig.SCOPE, 50)) {
                try {
                    new CaseWorker(engine, records).handle(due);
                } catch (LostRace changedMeanwhile) {
                    schedule.trace.add(
                            name + " leaves the case at " + due.view().position());
                }
            }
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
                } else if (parked.reason() == Reason.UNKNOWN && (parked.contested() || schedule.oneIn(3))) {
                    decision = charges.contains(record)
                            ? Decision.SUCCEEDED
                            : landed ? Decision.DID_NOT_HAPPEN : Decision.RECONCILE;
                }
                if (decision == Decision.DISCARD || decision == Decision.SUCCEEDED) {
                    settledByHand.add(record);
                }
                if (!schedule.healed || parked.waitsForPerson()) {
                    schedule.trace.add(name + " decides " + decision + " for " + parked.position());
                    operator.decide(parked, decision, name, "");
                }
            }
        }
    }

    @Override
    public void close() throws SQLException {
        for (Actor actor : actors) {
            actor.connection.close();
        }
        own.destroy();
    }
}
