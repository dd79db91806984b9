package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;

/** Nothing that the work does to its connection changes what the library's statements do. */
class SessionsTest {
    @AutoClose
    private App app;

    private String start(DatabaseKind kind, Class<?> listener) {
        app = new App(kind);
        app.topics.create(app.name + "-out", 1);
        app.start(listener);
        return app.db
                .jdbc()
                .queryForObject(kind.isInnoDb() ? "SELECT DATABASE()" : "SELECT current_schema()", String.class);
    }

    /** Sends each of some records twice, the second time when all have run. */
    private void assertEachRunsAndSendsOnce(Script.Step work) {
        String[] values = IntStream.range(0, 20).mapToObj(String::valueOf).toArray(String[]::new);
        Stream.of(values)
                .forEach(value -> app.script.on(value, call -> {
                    work.run(call);
                    app.kafka().send(app.name + "-out", value).join();
                }));

        app.send(values).drained();
        app.send(values).settled();

        assertThat(app.script.calls).containsExactly(values);
        assertThat(App.firstCopies(app.awaitRecords(app.name + "-out", values.length)))
                .containsExactlyInAnyOrder(values);
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL,TRANSACTIONAL,SET LOCAL search_path = %s",
        "POSTGRESQL,STEPS,SET LOCAL search_path = %s",
        "POSTGRESQL,STEPS,SET search_path = %s",
        "MARIADB,STEPS,USE %s"
    })
    void anotherSchemaWithTheSameTablesGetsNothing(DatabaseKind kind, Effects effects, String change) {
        String tenant = start(kind, Listeners.with(effects)) + "_acme";
        Schema.create(app.db.jdbc().getDataSource(), tenant);

        assertEachRunsAndSendsOnce(call -> app.script.jdbc.execute(change.formatted(tenant)));

        assertThat(app.db.number("SELECT COUNT(*) FROM " + tenant + ".dedup_inbox"))
                .isZero();
    }

    @ParameterizedTest
    @CsvSource({"TRANSACTIONAL,SET LOCAL ROLE", "STEPS,SET LOCAL ROLE", "STEPS,SET ROLE"})
    void aRoleWithoutRightsToTheInboxIsTheWorksAlone(Effects effects, String change) {
        String schema = start(DatabaseKind.POSTGRESQL, Listeners.with(effects));
        // This trigger runs at the commit, behind the library's last write.
        app.db.jdbc().execute("""
                CREATE ROLE %1$s; GRANT USAGE ON SCHEMA %1$s TO %1$s;
                CREATE TABLE orders (id INT); CREATE TABLE audit (who TEXT); GRANT ALL ON orders, audit TO %1$s;
                CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (current_user); RETURN NULL; END';
                CREATE CONSTRAINT TRIGGER note AFTER INSERT ON orders DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()
                """.formatted(schema));

        assertEachRunsAndSendsOnce(call -> {
            app.script.jdbc.execute(change + " " + schema);
            app.script.jdbc.update("INSERT INTO orders VALUES (1)");
        });

        assertThat(app.db.jdbc().queryForList("SELECT who FROM audit", String.class))
                .hasSize(20)
                .containsOnly(schema);
    }

    @ParameterizedTest
    @CsvSource({
        "MARIADB,CREATE TABLE IF NOT EXISTS later (id INT)",
        "MARIADB,CALL begins_anew()",
        "MYSQL_PREPARED,CREATE TABLE IF NOT EXISTS later (id INT)",
        "MYSQL,CALL begins_anew()"
    })
    void workThatCommitsByItselfAndThenFailsHasACase(DatabaseKind kind, String statement) {
        start(kind, Listeners.Plain.class);
        app.db.jdbc().execute("CREATE PROCEDURE begins_anew() START TRANSACTION");
        app.script.on("succeeds", call -> app.script.jdbc.execute(statement));
        app.script.on("fails", call -> {
            app.script.jdbc.execute(statement);
            throw new IOException();
        });

        assertThat(app.send("succeeds", "fails", "succeeds", "fails").drained()).containsExactly("succeeds", "fails");
        assertThat(app.openCases()).singleElement().satisfies(parked -> {
            assertThat(parked.reason()).isEqualTo(Reason.UNKNOWN);
            assertThat(parked.error()).contains("committed its transaction by itself");
        });
    }

    @Test
    void soHasWorkThatLosesTheDatabaseThere() {
        app = new App(DatabaseKind.MARIADB).with("dedup.lease", "2s").start(Listeners.Plain.class);
        app.script.on("a", call -> {
            app.script.jdbc.execute("CREATE TABLE IF NOT EXISTS later (id INT)");
            Thread own = Thread.currentThread();
            app.faults.intercept(statement -> {
                if (Thread.currentThread().equals(own)) {
                    throw statement.cut();
                }
                return statement.proceed();
            });
            app.script.write("second half");
        });
        app.send("a");

        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.UNKNOWN));
        app.faults.heal();
        assertThat(app.drained()).containsExactly("a");
    }

    @Test
    void aGroupThatCommitsByItselfGivesBackTheClaimsThatItHasNotRun() {
        app = new App(DatabaseKind.MARIADB);
        app.script.on("b", call -> {
            app.script.jdbc.execute("CREATE TABLE IF NOT EXISTS later (id INT)");
            throw new IOException();
        });

        assertThat(app.send("b", "c", "d").start(Listeners.Grouped.class).drained())
                .containsExactly("b", "c", "d");
        assertThat(app.openCases()).extracting(Case::messageId).containsExactly("b");
    }

    @ParameterizedTest
    @EnumSource(names = {"EXTERNAL", "STEPS"})
    void leasedWorkThatCommitsByItselfAndSucceedsIsNoFailure(Effects effects) {
        start(DatabaseKind.MARIADB, Listeners.with(effects));
        app.script.on("a", call -> {
            app.script.write("row");
            app.script.jdbc.execute("CREATE TABLE IF NOT EXISTS later (id INT)");
        });

        assertThat(app.send("a").drained()).containsOnlyOnce("row");
        assertThat(app.openCases()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void onPostgresWorkThatCommitsByItselfAndThenFailsHasACaseToo(boolean byStatement) {
        start(DatabaseKind.POSTGRESQL, Listeners.Plain.class);
        Stream.of("succeeds", "fails")
                .forEach(value -> app.script.on(value, call -> {
                    if (byStatement) {
                        app.script.jdbc.execute("COMMIT");
                    } else {
                        DataSourceUtils.getConnection(app.script.jdbc.getDataSource())
                                .commit();
                    }
                    Assert.state(value.equals("succeeds"), "failing on purpose");
                }));

        assertThat(app.send("succeeds", "fails", "succeeds", "fails").drained()).containsExactly("succeeds", "fails");
        assertThat(app.reasons()).containsExactly(Reason.UNKNOWN);
    }

    @Test
    void workThatRollsBackByItselfRunsAgain() {
        start(DatabaseKind.POSTGRESQL, Listeners.Plain.class);
        app.script.on("a", call -> {
            if (call == 1) {
                app.script.jdbc.execute("ROLLBACK");
            }
            app.script.write("run " + call);
        });

        assertThat(app.send("a").settled()).endsWith("a", "run 2").doesNotContain("run 1");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aNewRecordOfAFullPollCostsTwoRoundTrips(boolean withRedis) throws Exception {
        app = new App().with("dedup.lock.type", withRedis ? "redis" : "none");
        try (TcpProxy line = new TcpProxy(app.db.server().address())) {
            app.withPool(pool -> pool.setJdbcUrl(app.db.urlThrough(line.address())), UnaryOperator.identity());
            app.start(Listeners.Plain.class).send("first").drained();
            MessageListenerContainer container = app.context
                    .getBean(KafkaListenerEndpointRegistry.class)
                    .getListenerContainers()
                    .iterator()
                    .next();
            container.stop();
            app.send(IntStream.range(0, 3000).mapToObj(String::valueOf).toArray(String[]::new));
            AtomicLong first = new AtomicLong();
            AtomicLong last = new AtomicLong();
            app.script.on("0", call -> first.set(line.roundTrips()));
            app.script.on("2999", call -> last.set(line.roundTrips()));
            container.start();

            assertThat(app.drained()).hasSize(3001);
            assertThat((last.get() - first.get()) / 2999.0).isBetween(2.0, 2.1);
            app.stop();
        }
    }
}
