package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.ServerProcess;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;

@Command(
        name = "cases",
        description =
                "Measures the command line, live traffic and a bulk replay with 100,000 open cases, and one key's queue, on PostgreSQL.")
public final class CasesBench implements Callable<Integer> {
    private static final int CASES = 100_000;

    @Override
    public Integer call() throws InterruptedException {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            Entrant clear = stage.own(new Entrant(Contender.DEFAULT, stage, Gauges.Kind.NONE));
            Entrant burdened = stage.own(new Entrant(Contender.DEFAULT, stage, Gauges.Kind.NONE));
            park(burdened.db);
            Track track = new Track(stage, 10_000);
            List.of(clear, burdened, clear, burdened).forEach(entrant -> entrant.warmUp(track));
            for (int round = 0; round < 7; round++) {
                List.of(clear, burdened).forEach(entrant -> entrant.race(track));
            }
            System.out.printf(
                    Locale.ROOT,
                    "New records a second: %s without cases, %s with them (%.2fx)%n",
                    clear.fresh,
                    burdened.fresh,
                    burdened.fresh.median() / clear.fresh.median());
            for (String command :
                    List.of("status", "cases --scope default", "cases --scope default --reason FAILED --after 90000")) {
                Samples millis = new Samples();
                IntStream.range(0, 5).forEach(run -> millis.add((double) dedup(stage, burdened.db, command)));
                System.out.println("./dedup " + command + ": " + millis + " ms, with the start of its JVM");
            }
            replay(stage, burdened);
            burdened.stop();
            System.out.println("One key's held records a second: " + drain(stage, clear, 1000));
            Entrant distant = stage.own(new Entrant(Contender.DEFAULT, stage, Gauges.Kind.DELAY));
            distant.gauges.slowDown();
            System.out.println("The same with 1 ms added: " + drain(stage, distant, 300));
        }
        return 0;
    }

    private static void park(TestDatabase db) {
        insertCases(db, CASES, "FAILED", 0, null);
        db.jdbc().execute("VACUUM ANALYZE dedup_case");
    }

    /** Without an order, each has a Kafka key of its own. */
    private static void insertCases(TestDatabase db, int count, String reason, int tries, @Nullable UUID order) {
        db.jdbc().update("""
                INSERT INTO dedup_case (scope, first_position, reason, key_hash, key_label, key_source, fingerprint, fingerprint_method,
                    attempt, error, contested, order_hash, version, asks_left, tries_left, opened_ms, kept, record_key, record_value)
                SELECT 'default', 'parked/0/' || n || '/0', ?, gen_random_uuid(), 'parked-' || n, 'MESSAGE_ID', 0, 0,
                    0, 'java.io.IOException', FALSE, COALESCE(?, gen_random_uuid()), 1, 0, ?, n, 'ORIGINAL',
                    convert_to('customer-' || n, 'UTF8'), convert_to('{"id":-' || n || ',"customer":"c","cents":1}', 'UTF8')
                FROM generate_series(1, ?) n
                """, reason, order, tries, count);
    }

    private static void awaitEachRanOnce(TestDatabase db, int count) throws InterruptedException {
        long start = System.nanoTime();
        while (db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL") > 0) {
            Assert.state(System.nanoTime() - start < Duration.ofMinutes(20).toNanos(), "The replay has not ended");
            Thread.sleep(2000);
        }
        Assert.state(
                db.number("SELECT COUNT(*) FROM ledger WHERE id < 0") == count
                        && db.number("SELECT COUNT(DISTINCT id) FROM ledger WHERE id < 0") == count,
                "The replay did not run each case once");
    }

    /** Times a queue of held records from the first one's commit to the last one's. */
    private static Samples drain(Stage stage, Entrant entrant, int held) throws InterruptedException {
        TestDatabase db = entrant.db;
        Samples rates = new Samples();
        for (int round = 0; round < 5; round++) {
            Entrant.beginEpoch(db);
            db.jdbc().execute("TRUNCATE TABLE ledger, dedup_case, dedup_case_event");
            insertCases(db, held, "HELD", 1, UUID.randomUUID());
            db.jdbc().update("UPDATE dedup_case SET due_ms = 0 WHERE id = (SELECT MIN(id) FROM dedup_case)");
            entrant.idle(stage);
            awaitEachRanOnce(db, held);
            entrant.stop();
            rates.add(1000.0 * (held - 1) / db.number("SELECT MAX(closed_ms) - MIN(closed_ms) FROM dedup_case"));
        }
        return rates;
    }

    private static void replay(Stage stage, Entrant entrant) throws InterruptedException {
        entrant.idle(stage);
        long start = System.nanoTime();
        long deciding = dedup(stage, entrant.db, "replay --scope default --yes");
        awaitEachRanOnce(entrant.db, CASES);
        System.out.printf(
                "Bulk replay: decided in %d s within a 32 MB heap; each case had run once after %d s, within 256 MB%n",
                deciding / 1000, Duration.ofNanos(System.nanoTime() - start).toSeconds());
    }

    /** Runs the real command line, and returns its milliseconds. */
    private static long dedup(Stage stage, TestDatabase db, String command) {
        long start = System.nanoTime();
        ServerProcess process = stage.own(new ServerProcess(
                Stream.concat(
                                Stream.of("env", "JDK_JAVA_OPTIONS=-Xmx32m", "./dedup"),
                                Stream.of((command + " --url " + db.url() + " --user "
                                                + db.server().user())
                                        .split(" ", -1)))
                        .toList(),
                stage.file("dedup.log")));
        Assert.state(process.awaitExit() == 0, process::output);
        return Duration.ofNanos(System.nanoTime() - start).toMillis();
    }
}
