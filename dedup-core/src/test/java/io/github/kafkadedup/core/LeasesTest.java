package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.dao.DataIntegrityViolationException;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class LeasesTest extends StoreContract {
    private final AtomicInteger charges = new AtomicInteger();

    private String charge(String entry) {
        charges.incrementAndGet();
        return rig.book(entry);
    }

    @Test
    void onlyAnExceptionInRetryOnLetsTheWorkRunAgain() throws Exception {
        Scope scope = rig.instance()
                .scope(Rig.SCOPE, EXTERNAL)
                .retryOn(ConnectException.class)
                .open();
        Map<Exception, State> expected = Map.of(
                new UncheckedIOException(new ConnectException()), State.FAILED,
                new SocketTimeoutException(), State.UNKNOWN,
                new RuntimeException(new SQLException("down", "08001", new ConnectException())), State.UNKNOWN);

        for (Map.Entry<Exception, State> each : expected.entrySet()) {
            Scope.Call call = scope.key(each.getKey().toString());
            assertThatThrownBy(() -> call.run(() -> {
                        throw each.getKey();
                    }))
                    .isSameAs(each.getKey());
            assertThat(call.status().orElseThrow().state()).isEqualTo(each.getValue());
            call.run(() -> charge("attempt " + Delivery.current().attempt()));
        }

        assertThat(rig.ledger()).containsExactly("attempt 2");
        assertThat(rig.openCases()).hasSize(2);
    }

    static final class Unwritable {
        final Unwritable itself = this;
    }

    @Test
    void aCallWhoseSuccessCannotBeRecordedIsUnknownAndNeverRetried() throws Exception {
        Scope scope = rig.scope(EXTERNAL);

        assertThatThrownBy(() -> scope.key("refused").run(() -> charge(null)))
                .isInstanceOf(DataIntegrityViolationException.class);

        assertThat(scope.key("refused").run(() -> charge("again")))
                .isEqualTo(new Outcome.Parked<>(Reason.UNKNOWN, null));
        assertThat(charges).hasValue(1);
        assertThat(rig.ledger()).isEmpty();
    }

    @Test
    void aCallWhoseResultCannotBeWrittenIsDoneAndItsRepeatIsToldSo() throws Exception {
        Scope.Call call = rig.scope(EXTERNAL).key("a");
        Callable<Unwritable> work = () -> {
            charge("once");
            return new Unwritable();
        };

        assertThat(call.run(Unwritable.class, work)).isInstanceOf(Outcome.Ran.class);
        assertThatThrownBy(() -> call.run(Unwritable.class, work))
                .hasMessageContaining("is done, but its result cannot be given again");

        assertThat(rig.ledger()).containsExactly("once");
    }

    /** Under REPEATABLE READ, a database refuses to update a row that changed after the transaction's snapshot. */
    @Test
    void workThatOutlastsItsLeaseStaysAliveUnderSnapshotIsolation() throws Exception {
        usePool(pool -> {
            pool.setTransactionIsolation("TRANSACTION_REPEATABLE_READ");
            pool.setConnectionInitSql(isMySql() ? "/*M!101108 SET innodb_snapshot_isolation = ON */" : null);
        });
        rig.settings.setLease(Duration.ofSeconds(3));
        Scope.Call call = rig.scope(EXTERNAL).key("k");

        Outcome<Void> outcome = call.run(() -> {
            rig.jdbc.queryForList("SELECT * FROM ledger");
            awaitSignOfLifeAfterFirstLease();
            assertThat(Rig.async(() -> call.run(() -> charge("copy"))).get()).isInstanceOf(Outcome.Deferred.class);
            charge("slow");
        });

        assertThat(outcome).isInstanceOf(Outcome.Ran.class);
        assertThat(rig.ledger()).containsExactly("slow");
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    private void awaitSignOfLifeAfterFirstLease() {
        eventually(() -> assertThat(
                        rig.db.number("SELECT COUNT(*) FROM dedup_lease l JOIN dedup_inbox i ON l.key_hash = i.key_hash"
                                + " WHERE l.lease_ms > i.lease_ms + 3000"))
                .isPositive());
    }

    @Test
    void aPoolWithAConnectionForEachThreadStillKeepsLeasesAlive() throws Exception {
        usePool(pool -> pool.setMaximumPoolSize(3));
        rig.settings.setLease(Duration.ofSeconds(3));
        Scope scope = rig.scope(EXTERNAL);
        CountDownLatch outlasted = new CountDownLatch(1);
        Future<?> work = Rig.async(() -> Rig.race(
                3,
                i -> () -> Rig.untilSettled(() -> scope.key(i).run(() -> {
                    outlasted.await();
                    charge("k" + i);
                }))));

        awaitSignOfLifeAfterFirstLease();
        outlasted.countDown();
        work.get();

        assertThat(rig.ledger()).hasSize(3);
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void aSlowOwnerThatFinishesAfterAllClosesItsCase() throws Exception {
        rig.silenceOwners();
        Scope.Call call = rig.scope(EXTERNAL).key("k");

        call.run(() -> {
            charge("slow");
            rig.awaitCase(Reason.UNKNOWN);
        });

        assertThat(call.status().orElseThrow().state()).isEqualTo(State.SUCCEEDED);
        assertThat(rig.openCases()).isEmpty();
        assertThat(rig.ledger()).containsExactly("slow");
    }

    @Test
    void anOwnerThatWakesAfterANewerAttemptRollsBackAndCallsForAPerson() throws Exception {
        rig.withoutLock().silenceOwners();
        Scope.Call call = rig.scope(EXTERNAL).key("k");

        assertThatThrownBy(() -> call.run(String.class, () -> {
                    rig.decide(rig.awaitCase(Reason.UNKNOWN), Decision.DID_NOT_HAPPEN);
                    Rig.async(() -> call.run(String.class, () -> charge("newer")))
                            .get();
                    return charge("frozen");
                }))
                .hasMessageContaining("no longer had the claim");

        assertThat(rig.ledger()).containsExactly("newer");
        KeyStatus status = call.status().orElseThrow();
        assertThat(List.of(status.state(), status.attempt(), status.result()))
                .containsExactly(State.SUCCEEDED, 2, "\"newer\"");
        assertThat(rig.openCases()).singleElement().matches(Case::contested);
    }

    @Test
    void anOwnerThatWakesBeforeTheReplayStopsIt() throws Exception {
        rig.silenceOwners();
        Scope.Call call = rig.scope(EXTERNAL).key("k");

        assertThatThrownBy(() -> call.run(() -> {
                    rig.decide(rig.awaitCase(Reason.UNKNOWN), Decision.DID_NOT_HAPPEN);
                    charge("frozen");
                }))
                .isInstanceOf(IllegalStateException.class);

        assertThat(Engine.isSettled(call.reconciler(Verdict::didNotHappen).run(() -> charge("again"))))
                .isTrue();
        assertThat(charges).hasValue(1);
        assertThat(rig.decide(rig.awaitCase(Reason.UNKNOWN), Decision.SUCCEEDED))
                .isEqualTo(Decision.Result.APPLIED);
        assertThat(call.status().orElseThrow().state()).isEqualTo(State.SUCCEEDED);
    }

    @Test
    void aCallersRetryAsksItsReconciler() throws Exception {
        Scope scope = rig.scope(EXTERNAL);
        for (String key : List.of("charged", "not charged")) {
            assertThatThrownBy(() -> scope.key(key).run(() -> {
                        throw new SocketTimeoutException();
                    }))
                    .isInstanceOf(SocketTimeoutException.class);
        }

        assertThat(scope.key("charged").reconciler(Verdict::cannotTell).run(() -> charge("blind")))
                .isInstanceOf(Outcome.Parked.class);
        assertThat(scope.key("charged")
                        .reconciler(() -> Verdict.happened(rig.book("found")))
                        .run(String.class, () -> charge("blind"))
                        .result())
                .isEqualTo("found");
        scope.key("not charged").reconciler(Verdict::didNotHappen).run(() -> charge("second try"));

        assertThat(rig.ledger()).containsExactly("found", "second try");
        assertThat(rig.openCases()).isEmpty();
    }

    @Test
    void sessionsInOtherTimeZonesAgreeOnLeasesAndAges() throws Exception {
        rig.settings.setRetention("1h");
        Function<String, Scope> inZone =
                zone -> rig.own(Deduplicator.builder(rig.db.pool(pool -> pool.setConnectionInitSql(
                                        isMySql() ? "SET time_zone = '" + zone + "'" : "SET TIME ZONE '" + zone + "'")))
                                .settings(rig.settings)
                                .build())
                        .scope(Rig.SCOPE, EXTERNAL)
                        .open();
        List<Scope> zones = List.of(inZone.apply("-11:00"), inZone.apply("+12:45"));

        for (int i = 0; i < 2; i++) {
            Scope.Call elsewhere = zones.get(1 - i).key(i);
            zones.get(i)
                    .key(i)
                    .run(() -> assertThat(Rig.async(() -> elsewhere.run(() -> charge("copy")))
                                    .get())
                            .isInstanceOf(Outcome.Deferred.class));
            assertThat(elsewhere.status().orElseThrow().changed())
                    .isBetween(Instant.now().minusSeconds(600), Instant.now().plusSeconds(600));
        }

        assertThat(rig.operator().purge(Rig.SCOPE, progress -> {}).rows()).isZero();
    }

    @Test
    void shuttingDownWaitsForTheRunningAttemptAndDefersNewOnes() throws Exception {
        Deduplicator instance = rig.instance();
        Scope scope = instance.scope(Rig.SCOPE, EXTERNAL).open();
        AtomicInteger others = new AtomicInteger();
        Thread closing = new Thread(instance::close);

        scope.key("running").run(() -> {
            closing.start();
            eventually(() -> assertThat(
                            Rig.async(() -> scope.key(others.incrementAndGet()).run(() -> {}))
                                    .get())
                    .isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.STOPPING)));
            assertThat(closing.isAlive()).isTrue();
        });
        closing.join();

        assertThat(scope.key("running").status().orElseThrow().state()).isEqualTo(State.SUCCEEDED);
    }
}
