package io.github.kafkadedup.core;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.spi.threads.Scheduler;
import io.github.kafkadedup.core.spi.threads.SteadyClock;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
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
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assertions;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.util.function.SingletonSupplier;

/** What users run, on a fresh database with a ledger: a plain pool, Redis and default settings. */
final class Rig implements AutoCloseable {
    static final String SCOPE = "charge";
    private static final Supplier<LettuceConnectionFactory> REDIS = SingletonSupplier.of(() -> {
        var connections =
                new LettuceConnectionFactory(Loopback.HOST, Servers.redis().getPort());
        connections.start();
        return connections;
    });

    final TestDatabase db;
    final HikariDataSource dataSource;
    final FaultyDataSource faults;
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
        dataSource = db.pool(pool);
        faults = FaultyDataSource.below(dataSource);
        jdbc = new JdbcTemplate(dataSource);
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
    }

    /** For a test that looks at a FAILED case or decides it, or has a reconciler asked, and cannot wait for that. */
    Rig withShortWaits() {
        settings.setReconcileAfter(Duration.ZERO);
        settings.getRetry().setBackOff(Duration.ofMillis(10));
        settings.getRetry().setFor(Duration.ZERO);
        return this;
    }

    /** For a test of what the database decides once a rival has got past the lock. It holds for the instances that start from now on. */
    Rig withoutLock() {
        settings.getLock().setType(DedupSettings.LockType.NONE);
        return this;
    }

    /** Starts one more instance of the application. */
    Deduplicator instance() {
        return own(Deduplicator.builder(dataSource)
                .settings(settings)
                .lock(new RedisLock(REDIS.get(), settings.getLock()))
                .build());
    }

    Store store() {
        return new Store(Database.open(dataSource, null, own(new Scheduler())), SteadyClock.SYSTEM);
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
        faults.intercept(call -> {
            if (call.looksUpKeys() || call.scans()) {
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
            return call.inserts("dedup_lease") ? 1 : call.proceed();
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
