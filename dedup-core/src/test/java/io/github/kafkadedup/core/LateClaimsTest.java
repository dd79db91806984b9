package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** On PostgreSQL a record's claim goes with its commit. */
class LateClaimsTest {
    @AutoClose
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits();

    private final List<String> calls = new CopyOnWriteArrayList<>();
    private final Records withoutLock =
            new Records(rig.withoutLock().instance(), TRANSACTIONAL, false, record -> rig.book(record));
    private volatile Records.Step<?> whenLate = record -> null;
    private volatile String late;
    private volatile boolean books = true;

    private Records locking() {
        LettuceConnectionFactory connections =
                new LettuceConnectionFactory(Loopback.HOST, Servers.redis().getPort());
        connections.start();
        rig.own(connections::destroy);
        // A busy machine must neither count as an outage nor use up the locks.
        rig.settings.getLock().setType(DedupSettings.LockType.REDIS);
        rig.settings.getLock().setTimeout(Duration.ofSeconds(10));
        rig.settings.getLock().setTtl(Duration.ofMinutes(1));
        Deduplicator instance = rig.own(Deduplicator.builder(rig.dataSource)
                .settings(rig.settings)
                .lock(new RedisLock(connections, rig.settings.getLock()))
                .build());
        return new Records(instance, TRANSACTIONAL, false, record -> {
            calls.add(record);
            if (late == null && !isClaimed(record)) {
                late = record;
                whenLate.on(record);
            }
            return books ? rig.book(record) : null;
        });
    }

    private boolean isClaimed(String record) {
        return rig.jdbc.queryForObject("SELECT COUNT(*) FROM dedup_inbox WHERE key_label = ?", Long.class, record) == 1;
    }

    /** Delivers a poll up to its first record that runs before its claim, and returns that one's outcome. */
    private Outcome<Object> untilLate(Records records) {
        List<String> positions = IntStream.range(0, 50)
                .mapToObj(i -> records.append(UUID.randomUUID().toString()))
                .toList();
        try (LookAhead poll = records.engine.lookAhead(
                positions.stream().map(records::operation).toList())) {
            for (String position : positions) {
                Outcome<Object> outcome =
                        poll.deliver(records.operation(position), records.work(List.of(records.topic.get(position))));
                if (late != null) {
                    return outcome;
                }
            }
        }
        return null;
    }

    @Test
    void aRecordsClaimAndCommitAreOneStatement() {
        List<String> statements = new CopyOnWriteArrayList<>();
        whenLate = record -> {
            Thread own = Thread.currentThread();
            rig.faults.intercept(call -> {
                if (Thread.currentThread().equals(own) && !call.reads()) {
                    statements.add(call.inserts("dedup_inbox") && call.isCommit() ? "claim and commit" : "another");
                }
                return call.proceed();
            });
            return null;
        };

        assertThat(untilLate(locking())).isInstanceOf(Outcome.Ran.class);

        assertThat(late).isEqualTo(calls.get(0));
        assertThat(statements).containsExactly("another", "claim and commit");
        assertThat(withoutLock.send(late)).isInstanceOf(Outcome.Duplicate.class);
    }

    @Test
    void withoutTheOutboxEveryClaimComesFirst() {
        rig.settings.scope(Rig.SCOPE).setOutbox(false);

        assertThat(untilLate(locking())).isNull();
        assertThat(rig.ledger()).hasSize(50);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aCopyThatPassesTheLockWinsAndTheLoserIsNoFailure(boolean businessRowIsUnique) {
        if (businessRowIsUnique) {
            rig.jdbc.execute("CREATE UNIQUE INDEX ON ledger (entry)");
        }
        whenLate = record -> Rig.async(() -> withoutLock.send(record)).get();

        assertThat(untilLate(locking())).isInstanceOf(Outcome.Duplicate.class);

        assertThat(rig.ledger()).containsOnlyOnce(late);
    }

    @Test
    void aCopyThatRanBetweenTheReadAndTheLockIsNotRunAgain() {
        Records records = locking();
        Records rival = locking();
        rival.listener = rig::book;
        List<String> poll = IntStream.range(0, 50)
                .mapToObj(i -> UUID.randomUUID().toString())
                .toList();
        List<String> positions = poll.stream().map(records::append).toList();
        rig.faults.intercept(call -> {
            Object answer = call.proceed();
            if (call.looksUpKeys()) {
                rig.faults.heal();
                Assertions.assertDoesNotThrow(
                        () -> Rig.async(() -> rival.send(poll.get(49))).get());
            }
            return answer;
        });

        try (LookAhead look = records.engine.lookAhead(
                positions.stream().map(records::operation).toList())) {
            positions.forEach(position ->
                    look.deliver(records.operation(position), records.work(List.of(records.topic.get(position)))));
        }

        assertThat(calls).containsExactlyElementsOf(poll.subList(0, 49));
    }

    @Test
    void aDeferredConstraintOfTheApplicationsIsItsFailure() {
        rig.jdbc.execute("ALTER TABLE ledger ADD UNIQUE (entry) DEFERRABLE INITIALLY DEFERRED");
        whenLate = rig::book;

        assertThat(untilLate(locking()))
                .isInstanceOfSatisfying(
                        Outcome.Failed.class,
                        failed -> assertThat(failed.cause()).isInstanceOf(DuplicateKeyException.class));

        assertThat(rig.ledger()).doesNotContain(late);
    }

    @Test
    void aCallbackCanStillStopTheCommit() {
        whenLate = record -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    throw new IllegalStateException("no");
                }
            });
            return null;
        };

        assertThat(untilLate(locking())).isInstanceOf(Outcome.Failed.class);

        assertThat(rig.ledger()).doesNotContain(late);
    }

    @Test
    void aSwallowedErrorIsNoSuccess() {
        whenLate = record -> {
            books = false;
            return catchThrowable(() -> rig.book(null));
        };

        assertThat(untilLate(locking()))
                .isInstanceOfSatisfying(
                        Outcome.Failed.class,
                        failed -> assertThat(failed.cause()).isInstanceOf(UnexpectedRollbackException.class));
    }
}
