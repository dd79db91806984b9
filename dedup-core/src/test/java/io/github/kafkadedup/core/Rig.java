package io.github.kafkadedup.core;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariConfig;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assertions;
import org.springframework.jdbc.core.JdbcTemplate;

/** A deduplicator on a fresh database with a ledger, and a stand-in adapter whose records are pieces of text. */
final class Rig implements AutoCloseable {
    static final String SCOPE = "charge";

    final TestDatabase db;
    final FaultyDataSource dataSource;
    final JdbcTemplate jdbc;
    final DedupSettings settings = new DedupSettings();
    private final Deque<AutoCloseable> running = new ConcurrentLinkedDeque<>();

    Rig(DatabaseKind kind) {
        this(kind, pool -> {});
    }

    Rig(DatabaseKind kind, java.util.function.Consumer<HikariConfig> pool) {
        this(kind.create(), pool);
    }

    Rig(TestDatabase db, java.util.function.Consumer<HikariConfig> pool) {
        this.db = db;
        db.createTable("ledger", "entry VARCHAR(100) NOT NULL");
        dataSource = new FaultyDataSource(db.pool(pool));
        jdbc = new JdbcTemplate(dataSource);
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        settings.setReconcileAfter(Duration.ZERO);
        settings.getRetry().setBackOff(Duration.ofMillis(10));
        // Most tests look at a FAILED case, or decide it. RecoveryTest has them retry by themselves.
        settings.getRetry().setFor(Duration.ZERO);
    }

    /** Starts one more instance of the application. */
    Deduplicator instance() {
        return own(Deduplicator.builder(dataSource).settings(settings).build());
    }

    Scope scope(Effects effects) {
        return instance().scope(SCOPE, effects).open();
    }

    <T extends AutoCloseable> T own(T resource) {
        running.push(resource);
        return resource;
    }

    Operator operator() {
        return new Operator(db.jdbc().getDataSource(), settings.getJdbc().getSchema());
    }

    String book(String entry) {
        jdbc.update("INSERT INTO ledger (entry) VALUES (?)", entry);
        return entry;
    }

    List<String> ledger() {
        return db.jdbc().queryForList("SELECT entry FROM ledger ORDER BY seq", String.class);
    }

    List<Case> openCases() {
        return operator().cases(CaseFilter.open(SCOPE), 0, 1000);
    }

    Case awaitCase(Reason reason) {
        eventually(() -> assertThat(openCases()).extracting(Case::reason).contains(reason));
        return operator().cases(CaseFilter.open(SCOPE).withReason(reason), 0, 1).get(0);
    }

    Decision.Result decide(Case parked, Decision decision) {
        return operator().decide(parked, decision, "tester", "because");
    }

    /** Makes owners look frozen: for everybody else their claims run out after 1.1 s, and they do not notice. */
    void silenceOwners() {
        dataSource.intercept(call -> {
            if (call.sql().matches("(?s).*((FROM|JOIN) dedup_inbox i|EXPIRED_LEASES).*")) {
                long old = System.currentTimeMillis() - 1100;
                db.jdbc()
                        .queryForList(
                                "SELECT key_hash FROM dedup_inbox WHERE lease_ms > 0 AND changed_ms < ?",
                                Object.class,
                                old)
                        .forEach(key -> db.jdbc()
                                .update(
                                        "UPDATE dedup_inbox SET lease_ms = 0 WHERE key_hash = ? AND lease_ms > 0 AND changed_ms < ?",
                                        key,
                                        old));
            }
            return call.sql().contains("INSERT INTO dedup_lease") ? 1 : call.proceed();
        });
    }

    /** Repeats a call while it is deferred, as a sender does. */
    static <T> Outcome<T> untilSettled(Callable<Outcome<T>> call) {
        AtomicReference<Outcome<T>> last = new AtomicReference<>();
        eventually(() -> {
            last.set(call.call());
            assertThat(last.get()).isNotInstanceOf(Outcome.Deferred.class);
        });
        return last.get();
    }

    static <T> Future<T> async(Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        new Thread(future).start();
        return future;
    }

    /** Starts the tasks at the same moment, and returns their results. */
    static <T> List<T> race(int threads, IntFunction<Callable<T>> task) throws Exception {
        CyclicBarrier start = new CyclicBarrier(threads);
        List<Future<T>> futures = IntStream.range(0, threads)
                .mapToObj(i -> async(() -> {
                    start.await();
                    return task.apply(i).call();
                }))
                .toList();
        List<T> results = new ArrayList<>();
        for (Future<T> future : futures) {
            results.add(future.get());
        }
        return results;
    }

    @Override
    public void close() {
        while (!running.isEmpty()) {
            Assertions.assertDoesNotThrow(running.pop()::close);
        }
        db.close();
    }
}
