package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.kafkadedup.core.internal.runtime.Engines;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.Statement;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.dao.PessimisticLockingFailureException;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;

/** Faults of a server and of the line to it, which an embedded database does not have. */
@EnumSource(names = "H2", mode = EnumSource.Mode.EXCLUDE)
@StoreContract.ShortWaits
class DatabaseFaultsTest extends StoreContract {
    @ParameterizedTest
    @CsvSource({"TRANSACTIONAL,false", "TRANSACTIONAL,true", "EXTERNAL,false", "EXTERNAL,true"})
    void aConnectionCutAroundCommitGivesOneEffect(Effects effects, boolean afterCommit) throws Exception {
        Scope.Call call = rig.scope(effects).key("k");
        AtomicInteger runs = new AtomicInteger();
        Scope.Task work = () -> {
            rig.book("once");
            if (runs.incrementAndGet() == 1) {
                rig.faults.cutAtNextCommit(afterCommit);
            }
        };

        boolean inDoubt = effects == EXTERNAL && !afterCommit;
        assertThat(catchThrowable(() -> call.run(work)) != null).isEqualTo(inDoubt);
        Rig.untilSettled(() -> call.run(work));
        assertThat(call.status().orElseThrow().state()).isEqualTo(inDoubt ? State.UNKNOWN : State.SUCCEEDED);
        assertThat(rig.ledger()).hasSize(inDoubt ? 0 : 1);
        assertThat(runs).hasValue(effects == TRANSACTIONAL && !afterCommit ? 2 : 1);
    }

    @Test
    void aClaimWhoseCommitWentUnansweredIsGivenBackWithoutADoubt() throws Exception {
        Scope.Call call = rig.scope(EXTERNAL).key("k");
        rig.faults.intercept(statement -> {
            Object answer = statement.proceed();
            if (statement.inserts("dedup_inbox")) {
                rig.faults.intercept(any -> {
                    throw any.cut();
                });
                throw statement.cut();
            }
            return answer;
        });

        assertThat(call.run(() -> rig.book("never"))).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.DATABASE_AWAY));
        rig.faults.heal();

        assertThat(call.run(() -> rig.book("once"))).isInstanceOf(Outcome.Ran.class);
        assertThat(rig.ledger()).containsExactly("once");
    }

    @Test
    void aConnectionLostUnderTheListenerDefersAndSpendsNoAttempt() throws Exception {
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");
        rig.faults.intercept(statement -> {
            if (statement.inserts("ledger")) {
                throw statement.cut();
            }
            return statement.proceed();
        });

        assertThat(call.run(() -> rig.book("lost"))).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.DATABASE_AWAY));
        assertThat(call.status()).isEmpty();
    }

    @Test
    void aBusinessTablesUniqueViolationIsAFailureInAnyLanguage() {
        usePool(pool -> pool.setConnectionInitSql(isMySql() ? "SET lc_messages = 'de_DE'" : null));
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");
        String insert = "INSERT INTO ledger (seq, entry) VALUES (1, 'taken')";
        rig.jdbc.update(insert);

        assertThatThrownBy(() -> call.run(() -> rig.jdbc.update(insert))).isInstanceOf(DuplicateKeyException.class);
        assertThat(call.status().orElseThrow().state()).isEqualTo(State.FAILED);
    }

    /** PostgreSQL aborts the transaction at any error. InnoDB rolls it back at a deadlock, and begins anew. */
    @ParameterizedTest
    @EnumSource(Effects.class)
    void aSwallowedErrorThatEndedTheTransactionIsNoSuccess(Effects effects) {

        Scope.Call call = rig.scope(effects).key("k");
        rig.jdbc.update("INSERT INTO ledger (seq, entry) VALUES (1001, 'x'), (1002, 'x')");

        assertThatThrownBy(() -> call.run(() -> {
                    rig.book("first half");
                    if (isMySql()) {
                        loseADeadlock();
                        rig.book("second half");
                    } else {
                        assertThat(catchThrowable(() -> rig.book(null))).isNotNull();
                    }
                }))
                .isInstanceOf(UnexpectedRollbackException.class);

        assertThat(call.status().orElseThrow().state()).isEqualTo(effects == EXTERNAL ? State.UNKNOWN : State.FAILED);
        assertThat(rig.ledger()).doesNotContain("first half", "second half");
    }

    @Test
    void aRollbackThatAStoredProcedureHidesIsNoSuccess() {
        Assumptions.assumeTrue(isMySql(), "PostgreSQL lets no procedure end its caller's transaction");
        rig.jdbc.execute("CREATE PROCEDURE give_up() ROLLBACK");
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");

        assertThatThrownBy(() -> call.run(() -> {
                    rig.book("first half");
                    rig.jdbc.update("CALL give_up()");
                    rig.book("second half");
                }))
                .isInstanceOf(UnexpectedRollbackException.class);

        assertThat(rig.ledger()).isEmpty();
    }

    private void loseADeadlock() throws Exception {
        String update = "UPDATE ledger SET entry = 'y' WHERE seq = ";
        rig.jdbc.update(update + 1001);
        try (Connection other = rig.db.jdbc().getDataSource().getConnection();
                Statement statement = other.createStatement()) {
            other.setAutoCommit(false);
            // InnoDB rolls back the transaction that has written less.
            statement.execute("INSERT INTO ledger (entry) VALUES " + "('heavy'),".repeat(50) + "('heavy')");
            statement.execute(update + 1002);
            Future<Boolean> waiting = Rig.async(() -> statement.execute(update + 1001));
            assertThat(catchThrowable(() -> rig.jdbc.update(update + 1002)))
                    .isInstanceOf(PessimisticLockingFailureException.class);
            waiting.get();
            other.rollback();
        }
    }

    @Test
    void aDeadlockInTheListenerDefers() throws Exception {
        Scope scope = rig.scope(TRANSACTIONAL);
        rig.jdbc.update("INSERT INTO ledger (seq, entry) VALUES (-2, ''), (-1, '')");
        CountDownLatch bothHoldOne = new CountDownLatch(2);

        Rig.race(
                2,
                side -> () -> Rig.untilSettled(() -> scope.key(side).run(() -> {
                    rig.jdbc.update("UPDATE ledger SET entry = CONCAT(entry, 'x') WHERE seq = ?", -1 - side);
                    bothHoldOne.countDown();
                    bothHoldOne.await();
                    rig.jdbc.update("UPDATE ledger SET entry = CONCAT(entry, 'x') WHERE seq = ?", side - 2);
                })));

        assertThat(rig.ledger()).containsExactly("xx", "xx");
        assertThat(rig.db.number("SELECT MAX(attempt) FROM dedup_inbox")).isOne();
    }

    @Test
    void aRollbackOnlyMarkIsAFailure() {
        Deduplicator instance = rig.instance();
        Scope.Call call = instance.scope(Rig.SCOPE, TRANSACTIONAL).open().key("k");

        assertThatThrownBy(() -> call.run(
                        () -> new TransactionTemplate(Engines.of(instance).transactionManager())
                                .executeWithoutResult(status -> {
                                    rig.book("marked");
                                    status.setRollbackOnly();
                                })))
                .isInstanceOf(UnexpectedRollbackException.class);

        assertThat(call.status().orElseThrow().state()).isEqualTo(State.FAILED);
        assertThat(rig.ledger()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"TRANSACTION_REPEATABLE_READ", "TRANSACTION_SERIALIZABLE", "no auto-commit", "affected rows"})
    void poolAndDriverSettingsChangeNoDecision(String setting) throws Exception {
        usePool(pool -> {
            switch (setting) {
                case "no auto-commit" -> pool.setAutoCommit(false);
                case "affected rows" -> pool.setJdbcUrl(pool.getJdbcUrl() + (isMySql() ? "&useAffectedRows=true" : ""));
                default -> pool.setTransactionIsolation(setting);
            }
        });

        raceAndSettleEveryKindOfCase(rig);
    }

    /** Goes through claims, a failure, a doubt, a verdict, a hold and a replay, and expects each effect once. */
    static void raceAndSettleEveryKindOfCase(Rig rig) throws Exception {
        Records records = new Records(rig, EXTERNAL, true);
        records.reconciler = record -> Verdict.happened(rig.book(record));
        Rig.race(4, i -> () -> {
            String position = records.append("raced");
            return Rig.untilSettled(() -> records.deliver(position));
        });
        records.listener = record -> {
            if (!Delivery.current().isReplay()) {
                throw record.equals("doubtful") ? new SocketTimeoutException() : new ConnectException();
            }
            return rig.book(record);
        };
        records.sendAndPark("failed");
        records.ordered = false;
        records.send("doubtful");
        records.ordered = true;
        records.send("held");
        eventually(() -> assertThat(rig.decide(rig.awaitCase(Reason.FAILED), Decision.REPLAY))
                .isEqualTo(Decision.Result.APPLIED));

        eventually(() -> assertThat(rig.openCases()).isEmpty());
        assertThat(rig.ledger()).containsExactlyInAnyOrder("raced", "failed", "doubtful", "held");
        runStepsThroughARollback(rig);
    }

    private static void runStepsThroughARollback(Rig rig) throws Exception {
        AtomicInteger charges = new AtomicInteger();
        Scope scope = rig.instance().scope("stepped", Effects.STEPS).open();
        Callable<String> work = () -> {
            Step.named("charge").run(key -> charges.incrementAndGet());
            String entry = rig.book("stepped");
            Step.named("mail").run(key -> {});
            Assert.state(Delivery.current().attempt() > 1, "failing on purpose");
            return entry;
        };

        assertThatThrownBy(() -> scope.key("k").run(String.class, work)).hasMessage("failing on purpose");
        assertThat(scope.key("k").run(String.class, work).succeeded()).isTrue();
        assertThat(charges).hasValue(1);
        assertThat(rig.ledger()).containsOnlyOnce("stepped");
    }
}
