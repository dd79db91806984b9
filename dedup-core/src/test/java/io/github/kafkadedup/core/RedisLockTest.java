package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.lock.Locks;
import io.github.kafkadedup.core.internal.lock.RedisClient;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.internal.RedisServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

class RedisLockTest {
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits();
    private final RedisServer redis = rig.own(RedisServer.start());
    private final LettuceConnectionFactory connections =
            new LettuceConnectionFactory(Loopback.HOST, redis.address().getPort());
    private final DedupSettings.Lock settings = rig.settings.getLock();

    @BeforeEach
    void connect() {
        connections.start();
        rig.own(connections::destroy);
        settings.setTimeout(Duration.ofSeconds(3));
        // A busy machine must not count as an outage.
        new StringRedisTemplate(connections).hasKey("warm");
    }

    @AfterEach
    void close() {
        rig.close();
    }

    private Deduplicator instance() {
        return rig.own(Deduplicator.builder(rig.dataSource)
                .settings(rig.settings)
                .lock(new RedisLock(connections, settings))
                .build());
    }

    private Set<String> locks() {
        return new StringRedisTemplate(connections).keys("dedup:*");
    }

    /** The poll has the held record's copy, or after a rebalance that record itself. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPollKeepsNoLockThatTheWorkerNeedsForAHeldRecord(boolean copy) {
        settings.setTtl(Duration.ofMinutes(10));
        Records records = new Records(instance(), Effects.TRANSACTIONAL, false, rig::book);
        records.sendAndPark("front");
        String held = records.append("A");
        records.deliver(held);
        Stream<String> polled = Stream.of(records.append("B"), copy ? records.append("A") : held);

        try (LookAhead poll =
                records.engine.lookAhead(polled.map(records::operation).toList())) {
            rig.decide(rig.awaitCase(Reason.FAILED), Decision.DISCARD);

            eventually(() -> assertThat(rig.ledger()).containsExactly("A"));
        }
    }

    @ParameterizedTest
    @EnumSource(Effects.class)
    void workThatOutlastsItsLockRunsOnceAndTheCopyGetsItsResult(Effects effects) throws Exception {
        settings.setTtl(Duration.ofMillis(300));
        Scope.Call a = instance().scope(Rig.SCOPE, effects).open().key("k");
        Scope.Call b = instance().scope(Rig.SCOPE, effects).open().key("k");

        a.run(String.class, () -> {
            eventually(() -> assertThat(locks()).isEmpty());
            assertThat(Rig.async(() -> b.run(String.class, () -> rig.book("B"))).get())
                    .isInstanceOf(Outcome.Deferred.class);
            return rig.book("A");
        });

        assertThat(b.run(String.class, () -> rig.book("B")).result()).isEqualTo("A");
        assertThat(rig.ledger()).containsExactly("A");
        assertThat(rig.openCases()).isEmpty();
    }

    @Test
    void aLockedKeyIsDeferredWithoutAClaimAndOnlyItsOwnerReleasesIt() throws Exception {
        settings.setTtl(Duration.ofHours(1));
        RedisClient lock = rig.own(new RedisLock(connections, settings)).client;
        List<UUID> key =
                List.of(Key.of(Rig.SCOPE, KeySource.BUSINESS_KEY, List.of("k")).hash());
        Scope.Call call = instance().scope(Rig.SCOPE, TRANSACTIONAL).open().key("k");
        String space = Locks.space(Rig.SCOPE, rig.db.number("SELECT cache_id FROM dedup_scope"));
        assertThat(lock.acquire(space, key, "newer", Duration.ofHours(1))).isEmpty();

        lock.release(space, key, "older");
        assertThat(call.run(() -> rig.book("early"))).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.BUSY));
        lock.release(space, key, "newer");

        call.run(() -> assertThat(locks()).hasSize(1));
        eventually(() -> assertThat(locks()).isEmpty());
        assertThat(rig.ledger()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"flushed", "down", "frozen"})
    void aFaultInMidRunCostsNoEffectAndOneTimeOut(String fault) throws Exception {
        settings.setRest(Duration.ofHours(1));
        Deduplicator instance = instance();
        Scope scope = instance.scope(Rig.SCOPE, EXTERNAL).open();

        Outcome<Void> first = scope.key("k").run(() -> {
            switch (fault) {
                case "flushed" -> redis.flush();
                case "down" -> redis.process().kill();
                default -> redis.process().freeze();
            }
            assertThat(Rig.async(() -> scope.key("k").run(() -> rig.book("copy")))
                            .get())
                    .isInstanceOf(Outcome.Deferred.class);
            rig.book("k");
        });
        // At a time-out each, these would outlast the test.
        for (int i = 0; i < 100; i++) {
            scope.key(i).run(() -> rig.book("later"));
        }

        assertThat(first).isInstanceOf(Outcome.Ran.class);
        assertThat(rig.ledger()).hasSize(101).containsOnlyOnce("k");
        assertThat(Engines.of(instance).redis().orElseThrow().outages()).isEqualTo(fault.equals("flushed") ? 0 : 1);
        assertThat(HealthReport.of(instance).status()).isEqualTo(fault.equals("flushed") ? "UP" : "DEGRADED");
    }

    @Test
    void withDeferNewWorkWaitsForRedisButDuplicatesDoNot() throws Exception {
        settings.setOnOutage(DedupSettings.OnOutage.DEFER);
        settings.setRest(Duration.ofMillis(100));
        settings.setTtl(Duration.ofSeconds(1));
        Scope scope = instance().scope(Rig.SCOPE, TRANSACTIONAL).open();
        scope.key("done").run(() -> rig.book("done"));

        redis.process().freeze();
        assertThat(scope.key("new").run(() -> rig.book("new")))
                .isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.LOCK_AWAY));
        assertThat(scope.key("done").run(() -> rig.book("done"))).isInstanceOf(Outcome.Duplicate.class);
        redis.process().thaw();

        Rig.untilSettled(() -> scope.key("new").run(() -> rig.book("new")));
        assertThat(rig.ledger()).containsExactly("done", "new");
    }

    @Test
    void anInstanceThatStartsWithoutRedisSaysSoUntilItIsBackEvenWhileIdle() {
        settings.setRest(Duration.ofMillis(100));
        redis.process().freeze();
        Deduplicator instance = instance();
        instance.scope(Rig.SCOPE, EXTERNAL).open();
        MeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(instance).bindTo(meters);
        assertThat(meters.get("dedup.lock.available").gauge().value()).isZero();

        redis.process().thaw();

        eventually(() ->
                assertThat(meters.get("dedup.lock.available").gauge().value()).isOne());
    }
}
