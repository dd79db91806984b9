package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.test.DatabaseKind;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class ClosingTest {
    @AutoClose
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits();

    @Test
    void aScopeThatIsOpenedAgainKnowsItsKeysAndHasMetersOfItsOwn() throws Exception {
        Deduplicator instance = rig.instance();
        SimpleMeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(instance).bindTo(meters);
        Scope first = instance.scope(Rig.SCOPE, TRANSACTIONAL).open();
        first.key("k").run(() -> rig.book("once"));

        first.close();

        assertThat(meters.getMeters())
                .extracting(meter -> meter.getId().getName())
                .allMatch(name -> name.startsWith("dedup.lock.") || name.equals("dedup.scopes.without.listener"));
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_instance WHERE scopes <> ''"))
                .isZero();
        Scope second = instance.scope(Rig.SCOPE, TRANSACTIONAL).open();
        first.close();
        assertThatThrownBy(() -> first.key("other").run(() -> rig.book("closed")))
                .hasMessageContaining("is closed");
        assertThat(second.key("k").run(() -> rig.book("twice"))).isInstanceOf(Outcome.Duplicate.class);
        assertThat(meters.get("dedup.deliveries")
                        .tag("outcome", "duplicate")
                        .functionCounter()
                        .count())
                .isOne();
        assertThat(rig.ledger()).containsExactly("once");
    }

    @Test
    void closingWaitsForRunningWorkAndLeavesOtherScopesAlone() throws Exception {
        Deduplicator instance = rig.instance();
        Scope closing = instance.scope(Rig.SCOPE, EXTERNAL).open();
        Scope other = instance.scope("other", TRANSACTIONAL).open();
        CountDownLatch started = new CountDownLatch(1);
        CountDownLatch end = new CountDownLatch(1);
        var running = Rig.async(() -> closing.key("k").run(() -> {
            started.countDown();
            end.await();
            rig.book("slow");
        }));
        started.await();

        Future<List<String>> ledgerWhenClosed = Rig.async(() -> {
            closing.close();
            return rig.ledger();
        });
        eventually(
                () -> assertThatThrownBy(() -> closing.key("k").run(() -> {})).hasMessageContaining("is closed"));
        other.key("k").run(() -> rig.book("other"));
        end.countDown();

        assertThat(ledgerWhenClosed.get()).containsExactly("other", "slow");
        assertThat(running.get()).isInstanceOf(Outcome.Ran.class);
    }

    @Test
    void workThatOutlastsTheClosingKeepsItsLease() throws Exception {
        rig.settings.setLease(Duration.ofSeconds(2));
        Scope scope = rig.scope(EXTERNAL);

        Outcome<Void> outcome = scope.key("k").run(() -> {
            Rig.async(Executors.callable(scope::close)).get();
            String lastSign = "SELECT MAX(lease_ms) FROM dedup_lease";
            long whenClosed = rig.db.number(lastSign);
            eventually(() -> assertThat(rig.db.number(lastSign)).isGreaterThan(whenClosed + 1000));
        });

        assertThat(outcome).isInstanceOf(Outcome.Ran.class);
    }
}
