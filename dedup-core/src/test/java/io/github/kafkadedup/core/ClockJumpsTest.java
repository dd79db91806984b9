package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The server's clock is a function here, which stands in front of the built-in one and can be moved. */
class ClockJumpsTest {
    private final TestDatabase db = DatabaseKind.POSTGRESQL.create();

    @AutoClose
    private final Rig rig = new Rig(
            db,
            pool -> pool.setConnectionInitSql(
                    "SELECT set_config('search_path', current_schema() || ',pg_catalog', false)"));

    private final List<Long> asked = new CopyOnWriteArrayList<>();
    private Records records;

    @BeforeEach
    void start() {
        db.jdbc().execute("""
                CREATE TABLE skew AS SELECT INTERVAL '0' AS ahead;
                CREATE FUNCTION statement_timestamp() RETURNS timestamptz LANGUAGE sql STABLE
                AS 'SELECT pg_catalog.statement_timestamp() + ahead FROM skew'""");
        rig.settings.setLease(Duration.ofSeconds(3));
        rig.settings.setReconcileAfter(Duration.ofSeconds(4));
        records = new Records(rig.instance(), EXTERNAL, true, record -> {
            throw new SocketTimeoutException();
        });
        records.reconciler = record -> {
            asked.add(System.nanoTime());
            return Verdict.happened();
        };
    }

    @ParameterizedTest
    @ValueSource(strings = {"2 minutes", "-2 hours"})
    void aReconcilerIsAskedNeitherEarlyNorMuchLater(String jump) {
        long before = System.nanoTime();
        assertThat(records.send("a")).isInstanceOf(Outcome.Parked.class);

        db.jdbc().update("UPDATE skew SET ahead = CAST(? AS INTERVAL)", jump);

        eventually(() -> assertThat(rig.openCases()).isEmpty());
        assertThat(Duration.ofNanos(asked.get(0) - before)).isGreaterThanOrEqualTo(Duration.ofSeconds(4));
    }
}
