package io.github.kafkadedup.core;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Holds the table of a record's statements in docs/architecture.md. */
class CommitOrderTest {
    private static String name(FaultyDataSource.Execution call) {
        Map<String, Boolean> kinds = new LinkedHashMap<>();
        kinds.put("look", call.looksUpKeys());
        kinds.put("claim", call.inserts("dedup_inbox"));
        kinds.put("start", call.inserts("dedup_step"));
        kinds.put("end", call.updates("dedup_step"));
        kinds.put("proof", call.inserts("dedup_run"));
        kinds.put("check", call.deletes("dedup_run"));
        kinds.put("work", call.inserts("ledger"));
        kinds.put("succeed", call.updates("dedup_inbox"));
        kinds.put("COMMIT", call.isCommit());
        kinds.values().removeIf(is -> !is);
        return kinds.isEmpty() ? call.sql() : String.join("+", kinds.keySet());
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
        POSTGRESQL, TRANSACTIONAL, true,  look work claim+COMMIT
        POSTGRESQL, TRANSACTIONAL, false, look claim work succeed+COMMIT
        POSTGRESQL, EXTERNAL,      true,  look claim work succeed+COMMIT
        POSTGRESQL, STEPS,         true,  look claim start end work succeed+COMMIT
        MARIADB,    TRANSACTIONAL, true,  look claim work succeed COMMIT
        MARIADB,    TRANSACTIONAL, false, look claim work succeed COMMIT
        MARIADB,    EXTERNAL,      true,  look claim proof work check succeed COMMIT
        MARIADB,    STEPS,         true,  look claim start end proof work check succeed COMMIT
        """)
    void theOrderDependsOnTheDatabaseAndTheKindOfWorkAndNotOnRedis(
            DatabaseKind kind, Effects effects, boolean ofRecords, String expected) throws Exception {
        for (boolean withRedis : List.of(true, false)) {
            try (Rig rig = withRedis ? new Rig(kind) : new Rig(kind).withoutLock()) {
                Callable<String> work = () -> {
                    if (effects == Effects.STEPS) {
                        Step.named("charge").run(key -> {});
                    }
                    return rig.book("row");
                };
                Records records = ofRecords ? new Records(rig.instance(), effects, false, record -> work.call()) : null;
                Scope calls = ofRecords ? null : rig.scope(effects);
                // The first claim of all also asks how the server commits.
                var first =
                        ofRecords ? records.send("first") : calls.key("first").run(String.class, work);
                assertThat(first).isInstanceOf(Outcome.Ran.class);
                Thread own = Thread.currentThread();
                List<String> statements = new ArrayList<>();
                rig.faults.intercept(call -> {
                    if (Thread.currentThread().equals(own)) {
                        statements.add(name(call));
                    }
                    return call.proceed();
                });

                Outcome<?> outcome =
                        ofRecords ? records.send("a") : calls.key("a").run(String.class, work);

                assertThat(outcome).isInstanceOf(Outcome.Ran.class);
                // Behind a pause of the machine, the success of a slow attempt no longer goes with its commit.
                assertThat(String.join(" ", statements)).isIn(expected, expected.replace("succeed+", "succeed "));
            }
        }
    }
}
