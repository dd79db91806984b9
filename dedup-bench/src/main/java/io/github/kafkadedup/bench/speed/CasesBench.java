package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.ServerProcess;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;

@Command(
        name = "cases",
        description =
                "Measures the command line, live traffic and a bulk replay with 100,000 open cases, on PostgreSQL.")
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
        }
        return 0;
    }

    private static void park(TestDatabase db) {
        db.jdbc().update("""
                INSERT INTO dedup_case (scope, first_position, reason, key_hash, key_label, key_source, fingerprint, fingerprint_method,
                    attempt, error, contested, order_hash, version, asks_left, tries_left, opened_ms, kept, record_key, record_value)
                SELECT 'default', 'parked/0/' || n || '/0', 'FAILED', gen_random_uuid(), 'parked-' || n, 'MESSAGE_ID', 0, 0,
                    0, 'java.io.IOException', FALSE, gen_random_uuid(), 1, 0, 0, n, 'ORIGINAL', convert_to('customer-' || n, 'UTF8'),
                    convert_to('{"id":-' || n || ',"customer":"c","cents":1}', 'UTF8')
                FROM generate_series(1, ?) n
                """, CASES);
        db.jdbc().execute("VACUUM ANALYZE dedup_case");
    }

    private static void replay(Stage stage, Entrant entrant) throws InterruptedException {
        entrant.idle(stage);
        long start = System.nanoTime();
        long deciding = dedup(stage, entrant.db, "replay --scope default --yes");
        while (entrant.db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL") > 0) {
            Assert.state(System.nanoTime() - start < Duration.ofMinutes(20).toNanos(), "The replay has not ended");
            Thread.sleep(2000);
        }
        Assert.state(
                entrant.db.number("SELECT COUNT(*) FROM ledger WHERE id < 0") == CASES
                        && entrant.db.number("SELECT COUNT(DISTINCT id) FROM ledger WHERE id < 0") == CASES,
                "The replay did not run each case once");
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
