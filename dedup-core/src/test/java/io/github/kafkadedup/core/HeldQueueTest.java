package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.store.Store;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;

/** A key's held records run one after another while its partition waits, so every pause between them counts. */
@EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL_PREPARED"})
@StoreContract.ShortWaits
class HeldQueueTest extends StoreContract {
    private static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(String::valueOf).toList();
    }

    private void holdAndRelease(Records records, List<String> held) {
        records.sendAndPark("front");
        held.forEach(record -> assertThat(records.send(record)).isEqualTo(new Outcome.Parked<>(Reason.HELD, null)));
        rig.decide(rig.awaitCase(Reason.FAILED), Decision.DISCARD);
    }

    private void awaitAllClosed() {
        eventually(() -> assertThat(rig.openCases()).isEmpty());
    }

    @Test
    void theWorkerGoesStraightOnToTheNextHeldRecord() {

        Records records = new Records(rig.instance(), EXTERNAL, false, record -> {
            if (record.equals("0")) {
                // From here on no scan finds anything, so only the worker itself can go on.
                rig.faults.intercept(call -> {
                    if (call.scans()) {
                        throw new SQLException("stopped on purpose");
                    }
                    return call.proceed();
                });
            }
            return rig.book(record);
        });

        holdAndRelease(records, numbers(40));

        awaitAllClosed();
        assertThat(rig.ledger()).isEqualTo(numbers(40));
        eventually(() -> assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case WHERE due_ms IS NOT NULL"))
                .isZero());
    }

    /** With statistics that show one busy key, a planner expects to meet it early among the old cases. */
    @Test
    void findingTheFirstReadsNeitherTheQueueNorTheCasesBeforeIt() {
        rig.instance().close();
        Store store = rig.store();
        UUID order = UUID.randomUUID();
        String insert = """
                INSERT INTO dedup_case (scope, first_position, reason, key_hash, key_label, key_source, fingerprint, fingerprint_method,
                    attempt, error, contested, version, asks_left, tries_left, opened_ms, kept, order_hash, closed_ms)
                VALUES ('s', ?, 'HELD', ?, '', 'NONE', 0, 0, 0, '', FALSE, 1, 0, 0, 0, 'NONE', ?, ?)
                """;
        store.inTransaction(tables -> {
            for (int id = 1; id <= 1500; id++) {
                boolean closed = id <= 500;
                tables.session().update(insert, "p" + id, order, closed ? null : order, closed ? id : null);
            }
        });
        rig.jdbc.execute(isMySql() ? "ANALYZE TABLE dedup_case" : "ANALYZE dedup_case");
        String rowsRead = isMySql()
                ? "SHOW SESSION STATUS LIKE 'Handler_read%next'"
                : "SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = CAST('dedup_case' AS regclass)";

        store.inTransaction(tables -> {
            LongSupplier read = () -> tables.session().query(rowsRead, (row, n) -> row.getLong(2)).stream()
                    .mapToLong(Long::longValue)
                    .sum();
            long before = read.getAsLong();
            assertThat(tables.caseQueries().firstInOrder(order).id()).isEqualTo(501);
            assertThat(read.getAsLong() - before).isLessThan(20);
        });
    }

    /** A copy with a due time of its own would keep the whole queue waiting for that time. */
    @Test
    void aCopySleepsUntilItsTurn() {
        List<Long> awake = new CopyOnWriteArrayList<>();
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            awake.add(
                    rig.openCases().stream().filter(open -> open.due() != null).count());
            return rig.book(record);
        });

        holdAndRelease(records, List.of("A", "A", "B", "C", "B", "C"));

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A", "B", "C");
        assertThat(awake).containsExactly(1L, 1L, 1L);
    }

    @Test
    void aCopyTakesThePlaceOfAFirstThatCannotRun() {
        AtomicInteger runs = new AtomicInteger();
        rig.settings.getRetry().setTries(1);
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            if (record.equals("B") && runs.incrementAndGet() == 1) {
                throw new IllegalStateException("refused");
            }
            return rig.book(record);
        });

        holdAndRelease(records, List.of("A", "B", "C", "B"));

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A", "B", "C");
    }

    /** Or each copy of a record that always fails would be published and retried too, and could overtake its correction. */
    @Test
    void aCopyStaysAsleepBehindAFirstThatWasNeverHeld() {
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            throw new IllegalStateException("refused");
        });
        records.sendAndPark("A");
        records.send("B");
        records.send("A");

        rig.decide(rig.awaitCase(Reason.FAILED), Decision.REPLAY);

        eventually(() -> assertThat(rig.openCases().get(0).waitsForPerson()).isTrue());
        Case copy = rig.openCases().get(2);
        assertThat(copy.reason()).isEqualTo(Reason.HELD);
        assertThat(copy.due()).isNull();
    }

    @Test
    void theNextRecordRunsAlthoughTheClosedCaseCannotLeave() {
        rig.settings.setLease(Duration.ofMinutes(10));
        rig.faults.intercept(call -> {
            if (call.updates("dedup_case", "order_hash") && call.filtersBy("closed_ms")) {
                throw new SQLException("away", "08006");
            }
            return call.proceed();
        });
        Records records = new Records(rig, TRANSACTIONAL, false);

        holdAndRelease(records, List.of("A", "B"));

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A", "B");
    }

    @Test
    void aLongQueueLetsTheCaseOfAnotherKeyHaveTheOnlyThread() throws Exception {
        usePool(pool -> pool.setMaximumPoolSize(4));
        CountDownLatch queueRuns = new CountDownLatch(3);
        CountDownLatch otherRan = new CountDownLatch(1);
        Records records = new Records(rig.instance(), TRANSACTIONAL, false, record -> {
            (record.equals("other") ? otherRan : queueRuns).countDown();
            rig.book(record);
            return otherRan.await(100, TimeUnit.MILLISECONDS);
        });
        records.ordered = false;
        records.sendAndPark("other");
        Case other = rig.awaitCase(Reason.FAILED);
        records.ordered = true;
        records.sendAndPark("front");
        numbers(100).forEach(records::send);
        rig.decide(rig.openCases().get(1), Decision.DISCARD);
        queueRuns.await();

        rig.decide(other, Decision.REPLAY);

        awaitAllClosed();
        assertThat(rig.ledger()).hasSize(101).endsWith("99");
    }
}
