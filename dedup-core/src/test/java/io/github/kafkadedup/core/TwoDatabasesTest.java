package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Two inboxes in one process, with one Redis, and with the same scope and keys. */
class TwoDatabasesTest {
    private final Rig one = new Rig(DatabaseKind.POSTGRESQL, pool -> pool.setMaximumPoolSize(3)).withShortWaits();
    private final Rig other = new Rig(DatabaseKind.MARIADB).withShortWaits();
    private final CompletableFuture<Void> mayGoOn = new CompletableFuture<>();

    @AfterEach
    void close() {
        mayGoOn.complete(null);
        one.close();
        other.close();
    }

    @Test
    void neitherSeesTheOthersKeysCasesOrLocks() throws Exception {
        one.settings.getLock().setTtl(Duration.ofMinutes(10));
        Records here = new Records(one, TRANSACTIONAL, false);
        Records there = new Records(other, TRANSACTIONAL, false);
        here.send("done");
        CountDownLatch running = new CountDownLatch(1);
        here.listener = record -> {
            running.countDown();
            return mayGoOn.join();
        };
        var unused = Rig.async(() -> here.send("running"));
        running.await();
        here.sendAndPark("failed");

        assertThat(Stream.of("done", "running", "failed").map(there::send)).allMatch(Outcome.Ran.class::isInstance);
        assertThat(other.openCases()).isEmpty();
        assertThat(one.ledger()).containsExactly("done");
    }

    /** Its live records, its shared commits, its scan and its whole pool all hang, and stay so until the test ends. */
    @Test
    void oneThatHangsDelaysNothingInTheOther() {
        Records here = new Records(one, EXTERNAL, true);
        Records there = new Records(other, EXTERNAL, true);
        here.ordered = false;
        Set<Thread> hung = ConcurrentHashMap.newKeySet();
        one.faults.intercept(call -> {
            if (call.scans() || call.inserts("dedup_inbox") || !hung.isEmpty()) {
                hung.add(Thread.currentThread());
                mayGoOn.join();
            }
            return call.proceed();
        });
        IntStream.range(0, 10).forEach(i -> {
            var unused = Rig.async(() -> here.send("stuck " + i));
        });
        eventually(() -> {
            assertThat(hung).hasSizeGreaterThan(1);
            assertThat(one.dataSource.getHikariPoolMXBean().getActiveConnections())
                    .isEqualTo(one.dataSource.getMaximumPoolSize());
        });
        AtomicBoolean timedOut = new AtomicBoolean();
        there.listener = record -> {
            if (!timedOut.getAndSet(true)) {
                throw new SocketTimeoutException();
            }
            return other.book(record);
        };
        there.reconciler = record -> Verdict.didNotHappen();

        assertThat(there.send("doubtful")).isInstanceOf(Outcome.Parked.class);
        there.send("behind it");

        eventually(() -> assertThat(other.ledger()).containsExactly("doubtful", "behind it"));
        assertThat(one.ledger()).isEmpty();
    }
}
