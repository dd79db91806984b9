package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@EnumSource(names = {"POSTGRESQL", "MARIADB"})
@StoreContract.ShortWaits
class RecoveryTest extends StoreContract {
    private final AtomicInteger runs = new AtomicInteger();
    private volatile boolean failing = true;

    @BeforeEach
    void retryByItself() {
        rig.settings.getRetry().setFor(Duration.ofHours(24));
    }

    private Object run(String record) throws ConnectException {
        runs.incrementAndGet();
        if (failing && !record.startsWith("good")) {
            throw new ConnectException();
        }
        return rig.book(record);
    }

    private void awaitAllClosed() {
        eventually(() -> assertThat(rig.openCases()).isEmpty());
    }

    private Backlog backlog() {
        return rig.operator().backlog(Rig.SCOPE);
    }

    @Test
    void aFailedCaseIsTriedAgainByItselfAndItsHeldRecordsFollow() {
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, this::run);
        records.sendAndPark("A");
        records.send("good");
        eventually(() -> assertThat(runs).hasValueGreaterThan(1));
        assertThat(rig.openCases()).noneMatch(Case::waitsForPerson);
        assertThat(List.of(
                        backlog().waiting().cases(),
                        backlog().recovering().cases(),
                        backlog().lag().cases()))
                .containsExactly(0L, 1L, 1L);

        failing = false;

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A", "good");
    }

    @Test
    void afterItsScopesOwnTimeItWaitsForAPersonAlsoAcrossAStartUp() {
        rig.settings.scope(Rig.SCOPE).getRetry().setFor(Duration.ofSeconds(2));
        Deduplicator first = rig.instance();
        Records records = new Records(first, TRANSACTIONAL, false, this::run);
        records.ordered = false;
        long start = System.nanoTime();
        records.sendAndPark("A");

        eventually(() -> assertThat(backlog().waiting().cases()).isOne());

        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(1990));
        assertThat(backlog().recovering().cases()).isZero();
        records.engine.park(records.operation(records.append("unreadable")), new java.text.ParseException("", 0));
        rig.jdbc.update("UPDATE dedup_case SET retry_until_ms = retry_until_ms + 3600000");
        first.close();
        failing = false;
        new Records(rig.instance(), TRANSACTIONAL, false, this::run);
        eventually(() -> assertThat(rig.openCases())
                .extracting(parked -> parked.key().label())
                .containsExactly("A"));
        assertThat(rig.ledger()).containsExactly("unreadable");
    }

    @Test
    void whatTheOldReleaseCannotReadDuringARollingDeployIsRunByTheNew() {
        Records old = new Records(rig, TRANSACTIONAL, false);
        old.ready = false;
        Records fixed = new Records(rig, TRANSACTIONAL, false);
        fixed.ready = false;
        old.ordered = false;
        fixed.ordered = false;
        old.engine.park(old.operation(old.append("mended")), new java.text.ParseException("", 0));
        fixed.append("the same topic");
        fixed.engine.park(fixed.operation(fixed.append("still unreadable")), new java.text.ParseException("", 0));

        fixed.ready = true;

        eventually(() -> assertThat(rig.ledger()).containsExactly("mended"));
        assertThat(rig.openCases()).singleElement().matches(Case::waitsForPerson);
    }

    @Test
    void aReplayThatHangsElsewhereKeepsOnlyItsKeyWaiting() throws Exception {
        rig.settings.setLease(Duration.ofSeconds(3));
        Semaphore end = new Semaphore(0);
        rig.own(end::release);
        Records hanging = new Records(rig.instance(), EXTERNAL, false, record -> {
            runs.incrementAndGet();
            end.acquireUninterruptibly();
            return null;
        });
        hanging.sendAndPark("hangs");
        eventually(() -> assertThat(runs).hasValue(1));
        rig.jdbc.update("UPDATE dedup_case SET failures = 0");
        Records other = new Records(rig, EXTERNAL, false);
        other.append("hangs");
        String next = other.append("next");

        eventually(() -> assertThat(other.deliver(next)).isEqualTo(new Outcome.Parked<>(Reason.HELD, null)));

        assertThat(rig.operator().show(1).orElseThrow().history())
                .extracting(Case.Event::action)
                .doesNotContain("failed");
    }

    @Test
    void aPersonNeedNotWaitForTheNextTry() {
        rig.settings.getRetry().setBackOff(Duration.ofHours(1));
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.sendAndPark("A");
        Case parked = rig.awaitCase(Reason.FAILED);
        assertThat(parked.due())
                .isBetween(Instant.now().plusSeconds(800), Instant.now().plusSeconds(901));

        assertThat(rig.decide(parked, Decision.REPLAY)).isEqualTo(Decision.Result.APPLIED);

        awaitAllClosed();
    }

    @Test
    void anOutageShowsLetsOnlyProbesThroughSpendsNoTriesAndEndsWithOneSuccess() {
        rig.settings.getRetry().setBackOff(Duration.ofSeconds(1));
        rig.settings.getRetry().setFor(Duration.ofMillis(1));
        Deduplicator instance = rig.instance();
        MeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(instance).bindTo(meters);
        Records records = new Records(instance, EXTERNAL, false, record -> {
            if (record.equals("doubt")) {
                throw new SocketTimeoutException();
            }
            return run(record);
        });
        records.ordered = false;

        Stream.of("A", "A", "B").forEach(records::send);
        assertThat(HealthReport.of(instance).status()).isEqualTo("UP");
        records.send("doubt");

        assertThat(records.send("good")).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.OUTAGE));
        assertThat(HealthReport.of(instance).status()).isEqualTo("DEGRADED");
        assertThat(meters.get("dedup.outage").gauge().value()).isPositive();
        records.sendAndPark("C");
        int before = runs.get();
        eventually(() -> assertThat(runs).hasValueGreaterThan(before + 1));
        assertThat(rig.awaitCase(Reason.FAILED).waitsForPerson()).isFalse();

        failing = false;

        eventually(() -> assertThat(rig.ledger()).containsExactly("C"));
        eventually(() -> assertThat(HealthReport.of(instance).status()).isEqualTo("UP"));
        assertThat(meters.get("dedup.outage").gauge().value()).isZero();
    }

    @Test
    void onceAQueueCanRunNothingMoreIsHeldBehindIt() throws Exception {
        rig.settings.getRetry().setFor(Duration.ZERO);
        CountDownLatch running = new CountDownLatch(1);
        CountDownLatch finish = new CountDownLatch(1);
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            running.countDown();
            finish.await();
            return rig.book(record);
        });
        records.sendAndPark("1");
        records.send("2");
        rig.decide(rig.awaitCase(Reason.FAILED), Decision.REPLAY);
        running.await();
        String third = records.append("3");

        assertThat(records.deliver(third)).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.HELD_RUN_FIRST));
        // A replay that seems to hang drains nothing, so the partition goes on.
        rig.jdbc.update("UPDATE dedup_run SET started_ms = started_ms - 60000");
        assertThat(records.deliver(third)).isEqualTo(new Outcome.Parked<>(Reason.HELD, null));

        finish.countDown();
        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("1", "2", "3");
    }

    /** It ignores its interrupt, as a read from a socket does. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aHungReconcilerOrReplayCostsOneLaneAndGivesItsConnectionBack(boolean reconciler) {
        rig.settings.setLease(Duration.ofSeconds(1));
        Semaphore end = new Semaphore(0);
        rig.own(end::release);
        AtomicBoolean hung = new AtomicBoolean();
        Records.Step<Object> hangsOnce = record -> {
            rig.book(record);
            if (record.equals("hangs") && !hung.getAndSet(true)) {
                end.acquireUninterruptibly();
            }
            return null;
        };
        Records records = new Records(rig, reconciler ? EXTERNAL : TRANSACTIONAL, reconciler);
        records.ordered = false;
        records.reconciler = record -> Verdict.happened(hangsOnce.on(record));
        records.listener = !reconciler
                ? hangsOnce
                : record -> {
                    throw new SocketTimeoutException();
                };
        Function<String, Outcome<Object>> park = reconciler ? records::send : records::sendAndPark;

        assertThat(park.apply("hangs")).isInstanceOf(Outcome.Parked.class);
        eventually(() -> assertThat(hung).isTrue());
        assertThat(park.apply("other")).isInstanceOf(Outcome.Parked.class);

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("other", "hangs");
        assertThat(rig.operator().show(1).orElseThrow().history())
                .extracting(Case.Event::note)
                .contains("java.util.concurrent.TimeoutException");
        HikariDataSource pool = rig.dataSource;
        eventually(() ->
                assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isZero());
    }

    @Test
    void casesOfDifferentKeysRunSideBySide() {
        CyclicBarrier together = new CyclicBarrier(4);
        Records records =
                new Records(rig.instance(), TRANSACTIONAL, false, record -> together.await(5, TimeUnit.SECONDS));
        records.ordered = false;
        records.ready = false;
        Stream.of("A", "B", "C", "D").forEach(records::sendAndPark);

        records.ready = true;

        awaitAllClosed();
    }

    @Test
    void aSlowReplayHoldsUpNeitherThePublishingNorTheReplayOfOtherCases() {
        CountDownLatch slowHasBegun = new CountDownLatch(1);
        CountDownLatch slowMayEnd = new CountDownLatch(1);
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            if (record.equals("slow")) {
                slowHasBegun.countDown();
                slowMayEnd.await();
            }
            return rig.book(record);
        });
        CompletableFuture<Object> acknowledged = new CompletableFuture<>();
        records.acknowledgement = acknowledged;
        records.ordered = false;
        records.ready = false;
        records.sendAndPark("slow");
        eventually(() -> assertThat(records.published).hasSize(1));
        records.ready = true;
        eventually(() -> assertThat(slowHasBegun.getCount()).isZero());
        acknowledged.complete(null);
        records.sendAndPark("other");

        await().atMost(Duration.ofSeconds(15))
                .until(() -> records.published.size() == 2 && rig.ledger().contains("other"));
        slowMayEnd.countDown();
        awaitAllClosed();
    }

    @Test
    void aSweepWakesARecordThatNobodyWoke() {
        rig.settings.getRetry().setFor(Duration.ZERO);
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.sendAndPark("first");
        records.send("next");

        // As if the first had turned into a CONFLICT just before the next one's commit, whose owner then died.
        rig.jdbc.update("UPDATE dedup_case SET reason = 'CONFLICT', order_hash = NULL WHERE reason = 'FAILED'");

        eventually(() -> assertThat(rig.ledger()).containsExactly("next"));
    }

    @Test
    void aFewLockTimeOutsOfTheListenersOwnAreFreeAndTheNextIsAFailure() {
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            throw new org.springframework.dao.CannotAcquireLockException("its own row is locked");
        });
        String position = records.append("A");

        assertThat(Stream.generate(() -> records.deliver(position).getClass().getSimpleName())
                        .limit(5))
                .containsExactly("Deferred", "Deferred", "Deferred", "Failed", "Failed");
    }

    @Test
    void retriesOfACallThatRunsElsewhereTakeOneConnection() throws Exception {
        CountDownLatch running = new CountDownLatch(1);
        CountDownLatch finish = new CountDownLatch(1);
        Scope elsewhere = rig.own(Deduplicator.builder(rig.db.pool(pool -> {}))
                        .settings(rig.settings)
                        .build())
                .scope(Rig.SCOPE, TRANSACTIONAL)
                .open();
        Future<?> first = Rig.async(() -> elsewhere.key("k").run(() -> {
            running.countDown();
            finish.await();
        }));
        running.await();
        Scope.Call retry = rig.scope(TRANSACTIONAL).key("k");
        AtomicInteger waiting = new AtomicInteger();
        AtomicInteger most = new AtomicInteger();
        rig.faults.intercept(call -> {
            int claims = call.inserts("dedup_inbox") ? 1 : 0;
            most.accumulateAndGet(waiting.addAndGet(claims), Math::max);
            try {
                return call.proceed();
            } finally {
                waiting.addAndGet(-claims);
            }
        });

        assertThat(Rig.race(20, i -> () -> retry.run(() -> rig.book("copy"))))
                .containsOnly(new Outcome.Deferred<>(Outcome.Obstacle.BUSY));

        assertThat(most).hasValue(1);
        finish.countDown();
        first.get();
    }
}
