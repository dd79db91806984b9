package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.kafkadedup.core.internal.jdbc.SharedCommits;
import io.github.kafkadedup.core.internal.runtime.Engines;
import java.io.IOException;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/** What work takes from the pool, and what it shares. */
@EnumSource(names = "H2", mode = EnumSource.Mode.EXCLUDE)
@StoreContract.ShortWaits
class ConnectionsTest extends StoreContract {
    private int activeConnections() {
        return rig.dataSource.getHikariPoolMXBean().getActiveConnections();
    }

    @ParameterizedTest
    @EnumSource(names = {"EXTERNAL", "STEPS"})
    void noConnectionIsHeldDuringACall(Effects effects) throws Exception {
        Runnable call = () -> eventually(() -> assertThat(activeConnections()).isZero());

        Outcome<Void> outcome = rig.scope(effects).key("k").run(() -> {
            if (effects == STEPS) {
                Step.named("first").run(key -> call.run());
                Step.named("second").run(key -> call.run());
            }
            call.run();
            rig.book("after the calls");
        });

        assertThat(outcome).isInstanceOf(Outcome.Ran.class);
        assertThat(rig.ledger()).containsExactly("after the calls");
    }

    @Test
    void aConnectionThatIsTakenLateHasTheTransactionsSettingsAndGoesBackWithout() throws Exception {
        usePool(pool -> pool.setMaximumPoolSize(2));
        DefaultTransactionDefinition serializable = new DefaultTransactionDefinition();
        serializable.setIsolationLevel(TransactionDefinition.ISOLATION_SERIALIZABLE);
        Scope scope =
                rig.instance().scope(Rig.SCOPE, STEPS).transaction(serializable).open();
        ConnectionCallback<Integer> isolation = Connection::getTransactionIsolation;

        assertThatThrownBy(() -> scope.key("k").run(() -> {
                    rig.book("rolled back");
                    throw new IOException("level " + rig.jdbc.execute(isolation));
                }))
                .hasMessage("level " + Connection.TRANSACTION_SERIALIZABLE);

        assertThat(rig.ledger()).isEmpty();
        assertThat(rig.jdbc.execute(isolation)).isNotEqualTo(Connection.TRANSACTION_SERIALIZABLE);
    }

    @Test
    void moreSlowCallsThanConnectionsKeepNoRecordWaiting() throws Exception {
        usePool(pool -> pool.setMaximumPoolSize(3));
        Deduplicator instance = rig.instance();
        Scope calls = instance.scope("requests", EXTERNAL).open();
        Records records = new Records(instance, TRANSACTIONAL, false, rig::book);
        CyclicBarrier allInside = new CyclicBarrier(
                20,
                () -> assertThat(Assertions.assertDoesNotThrow(
                                () -> Rig.async(() -> records.send("record")).get()))
                        .isInstanceOf(Outcome.Ran.class));

        List<Outcome<Void>> outcomes = Rig.race(
                20,
                i -> () -> calls.key(i).run(() -> {
                    allInside.await(1, TimeUnit.MINUTES);
                    rig.book("call");
                }));

        assertThat(outcomes).allMatch(Outcome.Ran.class::isInstance);
        assertThat(rig.ledger()).hasSize(21).startsWith("record");
        eventually(() -> assertThat(activeConnections()).isZero());
    }

    @ParameterizedTest
    @EnumSource(names = {"TRANSACTIONAL", "EXTERNAL"})
    void workThatOutnumbersThePoolNeitherTimesOutThereNorStarvesItsInnerTransactions(Effects effects) throws Exception {
        usePool(pool -> {
            pool.setMaximumPoolSize(4);
            pool.setConnectionTimeout(1500);
        });
        Deduplicator instance = rig.instance();
        instance.scope("other", EXTERNAL).open();
        Scope scope = instance.scope(Rig.SCOPE, effects).open();
        TransactionTemplate inner = new TransactionTemplate(Engines.of(instance).transactionManager());
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);

        List<Outcome<Void>> outcomes = Rig.race(
                16,
                i -> () -> Rig.untilSettled(() -> scope.key(i).run(() -> {
                    rig.jdbc.execute(isMySql() ? "DO SLEEP(0.4)" : "SELECT pg_sleep(0.4)");
                    inner.executeWithoutResult(status -> rig.book("inner"));
                })));

        assertThat(outcomes).allMatch(Outcome.Ran.class::isInstance);
        assertThat(rig.ledger()).hasSize(16);
    }

    @Test
    void workThatReturnsInterruptedSucceedsAndKeepsItsInterrupt() throws Exception {
        Outcome<Void> outcome =
                rig.scope(EXTERNAL).key("k").run(() -> Thread.currentThread().interrupt());

        assertThat(Thread.interrupted()).isTrue();
        assertThat(outcome).isInstanceOf(Outcome.Ran.class);
    }

    /** The steps would wait for the pool, which waits for the steps. Only JPA's connections are taken past the library's share. */
    @Test
    void workThatHoldsTheWholePoolStillGetsItsStepsWritten() throws Exception {
        usePool(pool -> pool.setMaximumPoolSize(4));
        Scope scope = rig.scope(STEPS);
        CyclicBarrier allClaimed = new CyclicBarrier(12);
        CountDownLatch poolIsEmpty = new CountDownLatch(3);

        List<Outcome<Void>> outcomes = Rig.race(
                12,
                i -> () -> scope.key(i).run(() -> {
                    allClaimed.await(1, TimeUnit.MINUTES);
                    try (Connection held = rig.dataSource.getConnection()) {
                        poolIsEmpty.countDown();
                        poolIsEmpty.await();
                        Step.named("charge").run(key -> {});
                    }
                    rig.book("after");
                }));

        assertThat(outcomes).allMatch(Outcome.Ran.class::isInstance);
        assertThat(rig.ledger()).hasSize(12);
    }

    /** Holds up the first write of each kind until all the other threads are queued behind it, and counts them all. */
    private void queueUpAtWrites(int threads, Map<String, Integer> counts) {
        Set<Thread> racing = ConcurrentHashMap.newKeySet();
        rig.faults.intercept(call -> {
            if (call.looksUpKeys()) {
                racing.add(Thread.currentThread());
            }
            String kind = call.inserts("dedup_inbox")
                    ? "claim"
                    : call.inserts("dedup_step") ? "start" : call.updates("dedup_step") ? "end" : null;
            if (kind != null && counts.merge(kind, 1, Integer::sum) == 1) {
                eventually(() -> assertThat(racing)
                        .filteredOn(thread -> LockSupport.getBlocker(thread) instanceof SharedCommits)
                        .hasSize(threads - 1));
            }
            return call.proceed();
        });
    }

    @Test
    void claimsAndTheStartsAndEndsOfStepsShareStatements() throws Exception {
        Scope scope = rig.scope(STEPS);

        Map<String, Integer> counts = new ConcurrentHashMap<>();
        queueUpAtWrites(40, counts);
        CyclicBarrier together = new CyclicBarrier(40);

        Rig.race(
                40,
                i -> () -> catchThrowable(() -> scope.key(i).run(() -> {
                    together.await(1, TimeUnit.MINUTES);
                    var unused = Step.named("charge").call(String.class, key -> {
                        together.await(1, TimeUnit.MINUTES);
                        return "receipt " + i;
                    });
                    throw new IOException("after the step");
                })));

        // One commit for whoever came first, and one for all who queued up behind. A commit of several ends has two
        // statements.
        assertThat(counts)
                .containsOnlyKeys("claim", "start", "end")
                .allSatisfy(
                        (statement, count) -> assertThat(count).isLessThanOrEqualTo(statement.equals("end") ? 4 : 2));
        rig.faults.heal();
        for (int i = 0; i < 40; i++) {
            assertThat(scope.key(i)
                            .run(String.class, () -> Step.named("charge").call(String.class, key -> "again"))
                            .result())
                    .isEqualTo("receipt " + i);
        }
    }

    @Test
    void copiesThatShareAStatementWithOtherClaimsFailNobodyElse() throws Exception {
        Scope scope = rig.withoutLock().scope(EXTERNAL);
        queueUpAtWrites(20, new ConcurrentHashMap<>());

        List<Outcome<Void>> outcomes =
                Rig.race(20, i -> () -> scope.key(Math.max(i, 4)).run(() -> rig.book("" + Math.max(i, 4))));

        assertThat(outcomes).filteredOn(Outcome.Ran.class::isInstance).hasSize(16);
        assertThat(rig.ledger()).hasSize(16).doesNotHaveDuplicates();
    }

    @Test
    void aQuickAttemptThatHasLostItsClaimCommitsNothing() {
        Scope.Call call = rig.scope(EXTERNAL).key("k");

        assertThatThrownBy(() -> call.run(() -> {
            rig.db.jdbc().update("UPDATE dedup_inbox SET attempt = 2, state = 'FAILED', lease_ms = NULL");
            rig.book("too late");
        }));

        assertThat(rig.ledger()).isEmpty();
        assertThat(rig.openCases()).singleElement().matches(Case::contested);
    }
}
