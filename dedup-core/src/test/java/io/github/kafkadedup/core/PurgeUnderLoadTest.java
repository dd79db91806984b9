package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import java.lang.reflect.Array;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("long")
class PurgeUnderLoadTest {
    private static final int EXPIRED = 1_000_000;

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void threeInstancesPurgeAMillionRowsInSmallBatchesUnderLiveTraffic(DatabaseKind kind) throws Exception {
        try (Rig rig = new Rig(kind)) {
            Schema.create(rig.dataSource);
            boolean postgres = kind == DatabaseKind.POSTGRESQL;
            rig.db.createTable("digit", "d INT");
            IntStream.range(0, 100).forEach(d -> rig.jdbc.update("INSERT INTO digit (d) VALUES (?)", d));
            rig.jdbc.update("""
                    INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, changed_ms, attempt, scope, state, key_label)
                    SELECT %s, 0, 0, n, 1, 'charge', 'SUCCEEDED', 'old'
                    FROM (SELECT a.d * 10000 + b.d * 100 + c.d AS n FROM digit a, digit b, digit c) numbers ORDER BY n
                    """.formatted(
                            postgres ? "CAST(LPAD(TO_HEX(n), 32, '0') AS UUID)" : "UNHEX(LPAD(HEX(n), 32, '0'))"));
            LongAccumulator largest = new LongAccumulator(Math::max, 0);
            LongAdder deleted = new LongAdder();
            List<SQLException> errors = new CopyOnWriteArrayList<>();
            rig.faults.intercept(statement -> {
                try {
                    Object answer = statement.proceed();
                    if (statement.deletes("dedup_inbox")) {
                        // The count comes with a later call. On PostgreSQL the keys are one array, and a time follows
                        // them.
                        int rows = postgres
                                ? Array.getLength(statement.parameter(1))
                                : statement.parameters().size() - 1;
                        largest.accumulate(rows);
                        deleted.add(rows);
                    }
                    return answer;
                } catch (SQLException e) {
                    errors.add(e);
                    throw e;
                }
            });
            rig.settings.setRetention("1h");
            List<Scope> instances =
                    List.of(rig.scope(TRANSACTIONAL), rig.scope(TRANSACTIONAL), rig.scope(TRANSACTIONAL));

            int live = 0;
            for (; deleted.sum() < EXPIRED && errors.isEmpty(); live++) {
                assertThat(instances.get(live % 3).key(live).run(() -> Thread.sleep(5)))
                        .isInstanceOf(Outcome.Ran.class);
            }

            assertThat(errors).isEmpty();
            assertThat(largest.get()).isEqualTo(1000);
            assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(live);
        }
    }
}
