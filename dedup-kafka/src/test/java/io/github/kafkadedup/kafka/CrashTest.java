package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.kafka.annotation.KafkaListener;

/** A consumer process is ended by {@code kill -9} in the middle of its work, and another takes over. */
@Tag("long")
class CrashTest {
    static class Charges extends Scripted {
        @Value("${url}")
        String url;

        @Value("${user}")
        String user;

        @Value("${password}")
        String password;

        /** Commits by itself, as an outside system does. */
        private JdbcTemplate gateway() {
            return new JdbcTemplate(new DriverManagerDataSource(url, user, password));
        }

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        public void charge(String payment) throws Exception {
            boolean first = Delivery.current().attempt() == 1;
            if (first && payment.equals("fails before the charge")) {
                throw new ConnectException();
            }
            gateway()
                    .update(
                            "INSERT INTO gateway (payment, reference) VALUES (?, ?)",
                            payment,
                            Delivery.current().key());
            if (first && payment.equals("loses its reply")) {
                throw new SocketTimeoutException();
            }
            script.book(payment);
        }

        Verdict ask(String payment) throws Exception {
            if (gateway()
                    .queryForList(
                            "SELECT 1 FROM gateway WHERE reference = ?",
                            Delivery.current().key())
                    .isEmpty()) {
                return Verdict.didNotHappen();
            }
            script.book(payment);
            return Verdict.happened();
        }
    }

    /** The consumer that is killed. It stops for good once it has booked "killed". */
    static final class Victim {
        public static void main(String[] args) throws Exception {
            Map<String, Object> properties = properties(args);
            Script script = new Script();
            script.on("killed", call -> {
                System.out.println("in the middle");
                Thread.currentThread().join();
            });
            script.on("halts", call -> Runtime.getRuntime().halt(1));
            App.start(properties, pool(properties), script, Class.forName((String) properties.get("listener")));
        }
    }

    static Map<String, Object> properties(String[] arguments) {
        Map<String, Object> properties = new HashMap<>();
        Stream.of(arguments).map(argument -> argument.split("=", 2)).forEach(pair -> properties.put(pair[0], pair[1]));
        return properties;
    }

    static HikariDataSource pool(Map<String, Object> properties) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl((String) properties.get("url"));
        pool.setUsername((String) properties.get("user"));
        pool.setPassword((String) properties.get("password"));
        return pool;
    }

    static App withDatabaseSettings(App app) {
        return app.with("url", app.db.url())
                .with("user", app.db.server().user())
                .with("password", app.db.server().password());
    }

    static ServerProcess startVictim(App app, Class<?> main, Class<?> listener, Workspace workspace) {
        withDatabaseSettings(app)
                .with("listener", listener.getName())
                .with("dedup.lease", "2s")
                .with("spring.kafka.consumer.properties[group.instance.id]", "only");
        return workspace.own(ServerProcess.java(
                main,
                List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
                app.properties.entrySet().stream().map(Object::toString).toList(),
                workspace.resolve("log")));
    }

    /** Starts the consumer again after each death, as a supervisor does, and returns how often it died. */
    private static int deathsUntil(App app, Class<?> listener, BooleanSupplier done) {
        try (Workspace workspace = new Workspace("victim")) {
            ServerProcess victim = startVictim(app, Victim.class, listener, workspace);
            for (int deaths = 0; ; deaths++) {
                eventually(() ->
                        assertThat(!victim.isAlive() || done.getAsBoolean()).isTrue());
                if (victim.isAlive() || deaths == 7) {
                    return deaths;
                }
                victim.restart();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class})
    void aRecordThatHaltsTheProcessWaitsForAPersonWithinItsTries(Class<?> listener) {
        try (App app = new App().withShortWaits().with("dedup.retry.for", "24h").send("a", "halts", "b")) {
            assertThat(deathsUntil(app, listener, () -> app.committed() == 3)).isBetween(2, 5);

            assertThat(app.ledger()).containsExactly("a", "b");
            assertThat(app.openCases())
                    .singleElement()
                    .matches(parked -> parked.waitsForPerson() && parked.error().contains("process died"));
        }
    }

    static class Halting extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, reconciler = "ask")
        public void on(String value) throws Exception {
            script.book(value);
        }

        Verdict ask(String value) {
            return Verdict.didNotHappen();
        }
    }

    @Test
    void soDoesOneThatHaltsItInEachReplay() {
        try (App app = new App().withShortWaits().with("dedup.retry.for", "24h").send("halts", "b")) {
            Schema.create(app.dataSource);

            assertThat(deathsUntil(
                            app,
                            Halting.class,
                            () -> app.committed() == 2
                                    && app.openCases().stream().anyMatch(Case::waitsForPerson)))
                    .isBetween(2, 5);

            assertThat(app.ledger()).containsExactly("b");
            assertThat(app.reasons()).containsExactly(Reason.FAILED);
        }
    }

    private static void killInTheMiddleAndTakeOver(App app, Class<?> listener) {
        try (Workspace workspace = new Workspace("victim")) {
            ServerProcess victim = startVictim(app, Victim.class, listener, workspace);
            eventually(() -> assertThat(victim.output()).contains("in the middle"));
            victim.kill();
        }
        app.start(listener);
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void transactionalWorkRollsBackAndRunsAgain(Class<?> listener) {
        try (App app = new App().withShortWaits().send("a", "killed", "b")) {
            killInTheMiddleAndTakeOver(app, listener);

            assertThat(app.drained()).containsExactly("a", "killed", "b");
            assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void sevenPaymentsOfOneKeyAreChargedOnceAndBookedOnceInOrderWithoutAPerson(DatabaseKind kind) {
        String[] payments = {"1", "loses its reply", "3", "fails before the charge", "killed", "6", "7"};
        try (App app = new App(kind).withShortWaits().sendWithKey("customer", payments)) {
            app.db.createTable("gateway", "payment VARCHAR(50), reference VARCHAR(50)");

            killInTheMiddleAndTakeOver(app, Charges.class);

            eventually(() -> assertThat(app.ledger()).contains("7"));
            assertThat(app.settled()).containsExactly(payments);
            assertThat(app.db.jdbc().queryForList("SELECT payment FROM gateway ORDER BY seq", String.class))
                    .containsExactly(payments);
            assertThat(app.db.jdbc().queryForList("SELECT DISTINCT actor FROM dedup_case_event", String.class))
                    .containsOnly("dedup", "reconciler");
            assertThat(app.topics.read(app.name)).hasSize(7);
        }
    }
}
