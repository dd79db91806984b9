package io.github.kafkadedup.cli;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.view.Terminal;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.DeduplicatedConsumer;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** An application with parked payments, and the command line beside it. */
final class Backoffice implements AutoCloseable {
    final String scope = "charge-" + UUID.randomUUID().toString().substring(0, 4);
    final TestDatabase db;
    final Topics topics = new Topics(Servers.kafka());
    final List<String> charged = new CopyOnWriteArrayList<>();
    volatile boolean broken = true;
    Operator operator;
    Deduplicator deduplicator;
    private KafkaConsumer<String, String> kafka;
    private DeduplicatedConsumer<String, String> consumer;

    /** As in Spring's HTTP client, one class's name begins with the other's. */
    static class ServerError extends Exception {
        static final class GatewayTimeout extends ServerError {}
    }

    record Run(int exit, String out, String err) {
        JsonNode json() {
            return JsonMapper.shared().readTree(out);
        }
    }

    Backoffice(DatabaseKind kind) {
        db = kind.create();
        topics.create(scope, 1);
        start();
    }

    /** Starts the application, which leaves these fields out of its comparisons. */
    void start(String... ignore) {
        DedupSettings settings = new DedupSettings();
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        settings.getRetry().setTries(1);
        settings.getRetry().setFor(Duration.ZERO);
        deduplicator = Deduplicator.builder(db.jdbc().getDataSource())
                .settings(settings)
                .build();
        operator = deduplicator.operator();
        Map<String, Object> client = client(scope);
        kafka = new KafkaConsumer<>(client);
        kafka.subscribe(List.of(scope));
        consumer = DeduplicatedConsumer.around(kafka, client)
                .scope(scope, EXTERNAL)
                .businessKey("shop", "orderId")
                .ignore(ignore)
                .retryOn(ConnectException.class)
                .build(deduplicator, (record, connection) -> {
                    if (broken && record.value().contains("refused")) {
                        throw new ConnectException("Connection refused");
                    }
                    if (broken && record.value().contains("timeout")) {
                        throw new SocketTimeoutException("Read timed out");
                    }
                    if (broken && record.value().contains("502")) {
                        throw new ServerError();
                    }
                    if (broken && record.value().contains("504")) {
                        throw new ServerError.GatewayTimeout();
                    }
                    charged.add(record.value());
                });
    }

    static Map<String, Object> client(String group) {
        return Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "group.id",
                group,
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false,
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                StringDeserializer.class);
    }

    /** Sends a payment whose note says how it goes, and waits until it is handled and its case published. */
    void pay(String customer, Object orderId, String note) {
        String value = JsonMapper.shared()
                .writeValueAsString(new TreeMap<>(Map.of("shop", "acme", "orderId", orderId, "note", note)));
        send(customer, "m-" + orderId, value);
    }

    void send(String customer, String messageId, String value) {
        topics.send(Topics.record(scope, customer, value, "messageId", messageId));
        drain();
    }

    void drain() {
        eventually(() -> {
            consumer.poll(Duration.ofMillis(20));
            assertThat(topics.lag(scope, scope)).isZero();
        });
    }

    void stop() {
        consumer.close();
        kafka.close();
        deduplicator.close();
    }

    /** Returns all that the database holds as text, with what is stored as base64 decoded beside it. */
    String dump() {
        StringBuilder all = new StringBuilder();
        List<String> tables = db.jdbc()
                .queryForList(
                        "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'dedup%' AND table_schema = "
                                + (db.kind() == DatabaseKind.POSTGRESQL ? "current_schema" : "DATABASE()"),
                        String.class);
        for (String table : tables) {
            db.jdbc()
                    .queryForList("SELECT * FROM " + table)
                    .forEach(row -> row.values()
                            .forEach(value -> all.append(
                                            value instanceof byte[] bytes ? new String(bytes, UTF_8) : value)
                                    .append('\n')));
        }
        return all
                + Pattern.compile("\"((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)\"")
                        .matcher(all)
                        .results()
                        .map(quoted -> new String(Base64.getDecoder().decode(quoted.group(1)), UTF_8))
                        .collect(Collectors.joining("\n"));
    }

    /** Leaves decisions in the table, with nobody to act on them. */
    void stopApplication() {
        deduplicator.pause();
    }

    void awaitPublished() {
        eventually(() -> assertThat(operator.backlog(scope).unpublished()).isZero());
    }

    List<Reason> open() {
        return operator.cases(CaseFilter.open(scope), 0, 100).stream()
                .map(Case::reason)
                .toList();
    }

    Run dedup(String... arguments) {
        return typing("", arguments);
    }

    Run typing(String answer, String... arguments) {
        return through(db.server().address(), answer, arguments);
    }

    Run through(InetSocketAddress proxy, String answer, String... arguments) {
        return through(proxy, typed(answer), arguments);
    }

    private static InputStream typed(String answer) {
        return new ByteArrayInputStream(answer.getBytes(UTF_8));
    }

    Run through(InetSocketAddress proxy, InputStream answer, String... arguments) {
        return run(
                Map.of(
                        "DEDUP_URL",
                        db.urlThrough(proxy),
                        "DEDUP_USER",
                        db.server().user(),
                        "DEDUP_PASSWORD",
                        db.server().password()),
                answer,
                arguments);
    }

    static Run run(Map<String, String> environment, String answer, String... arguments) {
        return run(environment, typed(answer), arguments);
    }

    private static Run run(Map<String, String> environment, InputStream answer, String... arguments) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        ByteArrayOutputStream err = new ByteArrayOutputStream();
        int exit = Dedup.run(new Terminal(answer, out, err), environment, arguments);
        return new Run(exit, out.toString(UTF_8), err.toString(UTF_8));
    }

    @Override
    public void close() {
        stop();
        topics.close();
        db.close();
    }
}
