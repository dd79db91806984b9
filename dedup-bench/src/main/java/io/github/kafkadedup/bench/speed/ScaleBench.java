package io.github.kafkadedup.bench.speed;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine.Command;

@Command(name = "scale", description = "Compares the rates at 1 and 10 million rows in the inbox, on PostgreSQL.")
public final class ScaleBench implements Callable<Integer> {
    private static final int ROUNDS = 5;
    private static final int CHUNK = 500_000;

    @Override
    public Integer call() {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            System.out.println("| rows | default, new/s | batch listener, new/s | bytes a row | live heap, MB |");
            System.out.println("| ---: | ---: | ---: | ---: | ---: |");
            TestDatabase db = stage.database();
            List<Entrant> entrants = Stream.of(Contender.DEFAULT, Contender.BATCH)
                    .map(mode -> stage.own(new Entrant(mode, stage, db, Gauges.Kind.NONE, Map.of())))
                    .toList();
            entrants.forEach(entrant -> entrant.runOnTop(new Track(stage, 30_000)));
            for (int rows : new int[] {1_000_000, 10_000_000}) {
                fill(db, rows);
                List<Samples> rates = List.of(new Samples(), new Samples());
                for (int round = 0; round < ROUNDS; round++) {
                    for (int i = 0; i < entrants.size(); i++) {
                        rates.get(i).add(entrants.get(i).runOnTop(new Track(stage, 10_000)));
                    }
                }
                ManagementFactory.getMemoryMXBean().gc();
                System.out.printf(
                        Locale.ROOT,
                        "| %,d | %s | %s | %d | %d |%n",
                        rows,
                        rates.get(0),
                        rates.get(1),
                        db.number("SELECT pg_total_relation_size('dedup_inbox') / COUNT(*) FROM dedup_inbox"),
                        ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20);
            }
        }
        return 0;
    }

    /** Adds rows of the size that the contenders write, with random keys, as years of traffic would. */
    private static void fill(TestDatabase db, int rows) {
        for (long missing = rows - db.number("SELECT COUNT(*) FROM dedup_inbox"); missing > 0; missing -= CHUNK) {
            System.err.println(missing + " rows to go");
            db.jdbc().update("""
                    INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, changed_ms, attempt, scope, state, key_label, first_position)
                    SELECT id, n, 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint / 1000, 1, 'default', 'SUCCEEDED', id::text,
                           'orders-100/0/' || 10000000 + n || '/1767225600000'
                    FROM (SELECT n, gen_random_uuid() AS id FROM generate_series(1, ?) n) numbered
                    """, (int) Math.min(missing, CHUNK));
        }
        db.jdbc().execute("VACUUM ANALYZE dedup_inbox");
        db.jdbc().execute("CHECKPOINT");
    }
}
