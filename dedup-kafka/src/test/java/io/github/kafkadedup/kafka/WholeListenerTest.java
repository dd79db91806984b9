package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.PersistenceContext;
import jakarta.persistence.Table;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.TopicPartition;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.KafkaTemplate;

/** A listener with two steps, a row and a send meets each mishap at each of its boundaries, and needs no person. */
@Tag("long")
class WholeListenerTest {
    /** One for each key. A mark is written by one thread for all, so the victim stops on either side of it. */
    private static final List<String> BOUNDARIES = List.of(
            "after the claim",
            "before charge is called",
            "after charge is called",
            "after the end of charge",
            "before ship is called",
            "after ship is called",
            "after the end of ship",
            "before the row",
            "after the row",
            "before the send",
            "after the send",
            "before the commit",
            "after the commit");

    private static final int KEYS = BOUNDARIES.size();

    private static final List<String> MISHAPS = List.of(
            "throws at first",
            "loses the request of charge",
            "loses the reply of charge",
            "is refused charge",
            "throws after charge",
            "loses the request of ship",
            "loses the reply of ship",
            "is refused ship",
            "throws after ship",
            "throws after row",
            "throws after send");

    static class Fulfilling extends Scripted {
        private final Set<String> hadItsMishap = ConcurrentHashMap.newKeySet();

        @Autowired
        KafkaTemplate<Object, Object> kafka;

        @Value("${topic}-out")
        String out;

        /** Commits by itself, as an outside system does. */
        private JdbcTemplate outside;

        @Autowired
        void connect(
                @Value("${url}") String url, @Value("${user}") String user, @Value("${password}") String password) {
            outside = new JdbcTemplate(new SingleConnectionDataSource(url, user, password, true));
        }

        @KafkaListener(
                topicPartitions = @TopicPartition(topic = "${topic}", partitions = "0-12"),
                concurrency = "${threads}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String order) throws IOException {
            Victim.reach(order, "after the claim");
            mishap(order, "throws at first", new IOException());
            String receipt = step("charge", order);
            step("ship", order);
            Victim.WRITING.set(order);
            book(receipt);
            mishap(order, "throws after row", new IOException());
            kafka.send(out, order.split(" ", 2)[0], receipt).join();
            mishap(order, "throws after send", new IOException());
        }

        void book(String entry) {
            script.jdbc.update("INSERT INTO ledger (entry) VALUES (?)", entry);
        }

        private String step(String name, String order) throws IOException {
            String result = Step.named(name)
                    .retryOn(ConnectException.class)
                    .reconcile(key ->
                            outside
                                    .queryForList("SELECT entry FROM outside WHERE reference = ?", String.class, key)
                                    .stream()
                                    .findFirst()
                                    .map(Verdict::happened)
                                    .orElse(Verdict.didNotHappen()))
                    .call(String.class, key -> {
                        mishap(order, "is refused " + name, new ConnectException());
                        mishap(order, "loses the request of " + name, new SocketTimeoutException());
                        Victim.reach(order, "before " + name + " is called");
                        outside.update(
                                "INSERT INTO outside (step, entry, reference) VALUES (?, ?, ?)", name, order, key);
                        Victim.reach(order, "after " + name + " is called");
                        mishap(order, "loses the reply of " + name, new SocketTimeoutException());
                        return order;
                    });
            Victim.reach(order, "after the end of " + name);
            mishap(order, "throws after " + name, new IOException());
            return result;
        }

        private void mishap(String order, String which, IOException failure) throws IOException {
            if (order.endsWith(which) && hadItsMishap.add(order)) {
                throw failure;
            }
        }
    }

    @Entity
    @Table(name = "ledger")
    public static class Entry {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        long seq;

        String entry;
    }

    @Import(Persisting.Jpa.class)
    static class Persisting extends Fulfilling {
        @PersistenceContext
        EntityManager entities;

        @Override
        void book(String text) {
            Entry entry = new Entry();
            entry.entry = text;
            entities.persist(entry);
        }

        static class Jpa extends TransactionsTest.Jpa {
            @Override
            Class<?> entity() {
                return Entry.class;
            }
        }
    }

    /** The consumer that is killed. Each of its threads stops for good at another boundary, and its relay at its first delete. */
    static final class Victim {
        static final ThreadLocal<String> WRITING = new ThreadLocal<>();
        private static volatile boolean isThisProcess;

        static void reach(String order, String boundary) {
            if (isThisProcess && order.endsWith("is killed " + boundary)) {
                stopForGood();
            }
        }

        public static void main(String[] args) throws Exception {
            isThisProcess = true;
            Map<String, Object> properties = CrashTest.properties(args);
            HikariDataSource pool = CrashTest.pool(properties);
            pool.setMaximumPoolSize(2 * KEYS);
            pool.setMinimumIdle(0);
            FaultyDataSource dataSource = new FaultyDataSource(pool);
            dataSource.intercept(call -> {
                if (call.deletes("dedup_outbox")) {
                    stopForGood();
                }
                String statement = call.isCommit()
                        ? "the commit"
                        : call.sql().toLowerCase(Locale.ROOT).startsWith("insert into ledger")
                                ? "the row"
                                : call.inserts("dedup_outbox") ? "the send" : "another statement";
                String order = requireNonNullElse(WRITING.get(), "");
                reach(order, "before " + statement);
                Object answer = call.proceed();
                reach(order, "after " + statement);
                return answer;
            });
            App.start(properties, dataSource, new Script(), Class.forName((String) properties.get("listener")));
        }

        private static void stopForGood() {
            System.out.println("stopped at a boundary");
            new CompletableFuture<>().join();
        }
    }

    private static Map<String, List<String>> byKey(List<String> orders) {
        return orders.stream().collect(Collectors.groupingBy(order -> order.split(" ", 2)[0]));
    }

    private static List<String> send(App app, Function<Integer, String> order) {
        List<String> sent = IntStream.range(0, KEYS)
                .mapToObj(key -> key + " " + order.apply(key))
                .toList();
        app.send(IntStream.range(0, KEYS)
                .mapToObj(key -> {
                    ProducerRecord<byte[], byte[]> record =
                            app.record("" + key, sent.get(key), "messageId", sent.get(key));
                    return new ProducerRecord<>(app.name, key, record.key(), record.value(), record.headers());
                })
                .toList());
        return sent;
    }

    private static App prepare(App app) {
        app.partitions(KEYS).topics.create(app.name + "-out", 2);
        app.db.createTable("outside", "step VARCHAR(10), entry VARCHAR(100), reference VARCHAR(40)");
        return CrashTest.withDatabaseSettings(app).with("dedup.retry.for", "1h");
    }

    private static void assertEachOnceAndInOrder(App app, List<String> orders) {
        eventually(() -> assertThat(app.ledger()).hasSizeGreaterThanOrEqualTo(orders.size()));
        assertThat(byKey(app.settled())).as("rows").isEqualTo(byKey(orders));
        for (String step : List.of("charge", "ship")) {
            assertThat(byKey(app.db
                            .jdbc()
                            .queryForList("SELECT entry FROM outside WHERE step = ? ORDER BY seq", String.class, step)))
                    .as(step)
                    .isEqualTo(byKey(orders));
        }
        app.awaitEmptyOutbox();
        assertThat(byKey(App.firstCopies(app.topics.read(app.name + "-out"))))
                .as("events")
                .isEqualTo(byKey(orders));
        assertThat(app.db.jdbc().queryForList("SELECT DISTINCT actor FROM dedup_case_event", String.class))
                .isSubsetOf("dedup", "reconciler");
    }

    static Stream<Arguments> shapes() {
        return Stream.of(DatabaseKind.POSTGRESQL, DatabaseKind.MARIADB)
                .flatMap(kind -> Stream.of(Arguments.of(kind, Fulfilling.class), Arguments.of(kind, Persisting.class)));
    }

    @ParameterizedTest
    @MethodSource("shapes")
    void eachEffectHappensOnceAndInOrderThroughAKillAndEveryMishap(DatabaseKind kind, Class<?> listener) {
        try (App app = prepare(new App(kind).withShortWaits())) {
            List<String> orders = new ArrayList<>(send(app, key -> "is killed " + BOUNDARIES.get(key)));
            try (Workspace workspace = new Workspace("victim")) {
                ServerProcess victim =
                        CrashTest.startVictim(app.with("threads", KEYS), Victim.class, listener, workspace);
                // The one that has committed stops before it tells the relay, which finds the send by itself.
                eventually(() -> assertThat(victim.output().lines().filter("stopped at a boundary"::equals))
                        .hasSize(KEYS + 1));
                victim.kill();
            }
            orders.addAll(send(app, key -> MISHAPS.get(key % MISHAPS.size())));
            orders.addAll(send(app, key -> "comes last"));

            app.with("threads", 3).start(listener);

            assertEachOnceAndInOrder(app, orders);
            assertThat(app.topics.read(app.name + "-out"))
                    .as("with the victim's copy")
                    .hasSizeGreaterThan(orders.size());
        }
    }

    @Test
    void whatCommitsAroundAMinuteWithoutTheBrokerArrivesInOrder() throws Exception {
        try (KafkaBroker broker = KafkaBroker.start();
                Topics topics = new Topics(broker.bootstrapServers());
                App app = prepare(new App(DatabaseKind.MARIADB, broker.bootstrapServers(), topics).withShortWaits())) {
            // So that the relay's own producer gives up in between.
            app.with("spring.kafka.producer.properties[delivery.timeout.ms]", 20_000)
                    .with("spring.kafka.producer.properties[request.timeout.ms]", 5000);
            List<String> orders = new ArrayList<>(send(app, key -> "before"));
            app.with("threads", 1).start(Fulfilling.class);
            assertEachOnceAndInOrder(app, orders);
            AtomicBoolean crashed = new AtomicBoolean();
            app.faults.intercept(call -> {
                if (call.inserts("dedup_outbox") && !crashed.getAndSet(true)) {
                    broker.crash();
                }
                return call.proceed();
            });

            app.context.getBean(KafkaListenerEndpointRegistry.class).stop();
            orders.addAll(send(app, key -> "during"));
            app.context.getBean(KafkaListenerEndpointRegistry.class).start();
            eventually(() -> assertThat(HealthReport.of(app.context.getBean(Deduplicator.class))
                            .details()
                            .toString())
                    .contains("outbox="));
            Thread.sleep(60_000);
            assertThat(app.operator().backlog(app.name).sends())
                    .matches(sends -> sends.waiting() > 0 && sends.refused() == 0);
            broker.restart();
            orders.addAll(send(app, key -> "after"));

            assertEachOnceAndInOrder(app, orders);
        }
    }
}
