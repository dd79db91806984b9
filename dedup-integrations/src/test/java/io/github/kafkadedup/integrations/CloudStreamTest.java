package io.github.kafkadedup.integrations;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.RealServers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.Dump;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import tools.jackson.databind.json.JsonMapper;

@SpringBootTest(
        classes = CloudStreamTest.Application.class,
        properties = {
            "spring.cloud.function.definition=points;charge;mail;unguarded;price;split;quote",
            "spring.cloud.stream.default.group=shop",
            "spring.cloud.stream.bindings.points-in-0.destination=points,old-points",
            "spring.cloud.stream.function.bindings.charge-in-0=charges",
            "spring.cloud.stream.bindings.mail-in-0.destination=mails",
            "dedup.scopes.points.across-topics=true",
            "dedup.retry.for=0s"
        })
@RealServers
@Execution(ExecutionMode.SAME_THREAD)
@DirtiesContext // Modulith reads its table as it closes, so that must come before the servers end.
class CloudStreamTest {
    private static final List<String> CALLS = new CopyOnWriteArrayList<>();
    private static final Set<String> FAILING = ConcurrentHashMap.newKeySet();

    @Autowired
    Topics topics;

    @Autowired
    TestDatabase database;

    @Autowired
    Operator operator;

    record Order(String orderId, int cents) {}

    private static void call(String name) {
        CALLS.add(name);
        if (FAILING.contains(name)) {
            throw new IllegalStateException(name + " fails");
        }
    }

    @EnableAutoConfiguration
    static class Application {
        Application(TestDatabase database) {
            database.createTable("points", "order_id VARCHAR(40) NOT NULL");
        }

        @Bean
        @Deduplicated(scope = "points", effects = TRANSACTIONAL, businessKey = "orderId")
        Consumer<Order> points(JdbcTemplate jdbc, StreamBridge bridge) {
            return order -> {
                jdbc.update("INSERT INTO points (order_id) VALUES (?)", order.orderId());
                bridge.send("awarded", order);
                call("points " + order.orderId());
            };
        }

        @Bean
        @Deduplicated(scope = "charge", effects = EXTERNAL, reconciler = "askGateway")
        Consumer<Message<Order>> charge() {
            return message -> call("charge " + message.getPayload().orderId());
        }

        Verdict askGateway(Message<Order> message) {
            CALLS.add("asked about " + message.getPayload().orderId());
            return Verdict.happened();
        }

        @Bean
        @Deduplicated(scope = "price", effects = TRANSACTIONAL, groupCommit = true)
        Function<Order, Order> price() {
            return order -> {
                // It fails behind the send of its result.
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void beforeCommit(boolean readOnly) {
                        call("price " + order.orderId());
                    }
                });
                return order.orderId().equals("free") ? null : new Order(order.orderId(), 7);
            };
        }

        @Bean
        @Deduplicated(scope = "quote", effects = EXTERNAL, reconciler = "askForQuote")
        Function<Order, String> quote() {
            return order -> {
                call("quote " + order.orderId());
                return "quoted " + order.orderId();
            };
        }

        Verdict askForQuote(Order order) {
            return Verdict.happened("found " + order.orderId());
        }

        @Bean
        Split split() {
            return new Split();
        }

        @Bean
        Mail mail() {
            return new Mail();
        }

        @Bean
        Consumer<String> unguarded() {
            return CALLS::add;
        }
    }

    static class Mail implements Consumer<Order> {
        @Override
        @Deduplicated(scope = "mail", effects = STEPS, businessKey = "orderId", parallelism = 4)
        public void accept(Order order) {
            Step.named("mail").run(key -> call("mail " + order.orderId()));
            call("after mail " + order.orderId());
        }
    }

    static class Split implements Function<Order, List<Message<String>>> {
        @Override
        @Deduplicated(scope = "split", effects = STEPS, parallelism = 4)
        public List<Message<String>> apply(Order order) {
            return Stream.of("first", "second")
                    .map(part -> MessageBuilder.withPayload(part + " of " + order.orderId())
                            .build())
                    .toList();
        }
    }

    private List<String> awaitSent(String topic) {
        eventually(() ->
                assertThat(database.number("SELECT COUNT(*) FROM dedup_outbox")).isZero());
        return topics.read(topic).stream()
                .map(record -> new String(record.value(), UTF_8))
                .toList();
    }

    @Test
    void aFunctionsResultCommitsWithItsWorkAndIsSentOnceUnderAnIdOfItsOwn() {
        FAILING.add("price b");

        send("price-in-0", "k", "a", "a", "free", "b", "c");

        eventually(() -> assertThat(cases("price")).map(Case::reason).containsExactly(Reason.FAILED, Reason.HELD));
        assertThat(awaitSent("price-out-0"))
                .map(json -> JsonMapper.shared().readValue(json, Order.class))
                .containsExactly(new Order("a", 7));

        replayAll("price");

        assertThat(awaitSent("price-out-0"))
                .map(json -> JsonMapper.shared().readValue(json, Order.class).orderId())
                .containsExactlyInAnyOrder("a", "b", "c");
        assertThat(topics.read("price-out-0"))
                .map(record ->
                        new String(record.headers().lastHeader("messageId").value(), UTF_8))
                .doesNotHaveDuplicates()
                .doesNotContain("a", "b", "c");
    }

    @Test
    void aReconcilerGivesAFunctionsResult() {
        FAILING.add("quote lost");

        send("quote-in-0", null, "usual", "lost", "lost", "usual");

        eventually(() -> assertThat(cases("quote")).isEmpty());
        assertThat(awaitSent("quote-out-0")).containsExactlyInAnyOrder("quoted usual", "found lost");
    }

    @Test
    void aClassThatIsAFunctionMaySendSeveralMessagesFromItsLanes() {
        send("split-in-0", null, "1", "1");

        assertThat(awaitSent("split-out-0")).containsExactlyInAnyOrder("first of 1", "second of 1");
    }

    private static ProducerRecord<byte[], byte[]> order(String topic, String key, String id) {
        return Topics.record(topic, key, "{\"orderId\": \"" + id + "\", \"cents\": 5}", "messageId", id);
    }

    private void send(String topic, String key, String... ids) {
        Stream.of(ids).forEach(id -> topics.send(order(topic, key, id)));
        awaitDrained(topic);
    }

    private void awaitDrained(String topic) {
        eventually(() -> assertThat(topics.lag("shop", topic)).isZero());
    }

    private List<Case> cases(String scope) {
        return operator.cases(CaseFilter.open(scope), 0, 10);
    }

    private void replayAll(String scope) {
        FAILING.clear();
        operator.decide(cases(scope).get(0), Decision.REPLAY, "tester", "");
        eventually(() -> assertThat(cases(scope)).isEmpty());
    }

    @Test
    void aFunctionReadsAgainWhatARestoreHasLost() {
        send("mails", "k", "before the dump");
        eventually(() -> assertThat(database.number("SELECT SUM(passed) FROM dedup_progress WHERE topic = 'mails'"))
                .isEqualTo(topics.committed("shop", "mails")));
        Dump dump = new Dump(database.jdbc().getDataSource());
        send("mails", "k", "lost");

        eventually(() -> Assertions.assertDoesNotThrow(dump::restore));

        eventually(() ->
                assertThat(cases("mail")).singleElement().extracting(Case::step).isEqualTo("mail"));
        operator.decide(cases("mail").get(0), Decision.SUCCEEDED, "tester", "");
        eventually(() -> assertThat(cases("mail")).isEmpty());
        assertThat(CALLS).containsOnlyOnce("mail lost");
        assertThat(operator.loss("mail").orElseThrow().records()).isOne();
    }

    @Test
    void aFunctionSkipsCopiesParksHoldsAndReplaysAndItsSendsCommitWithIt() {
        FAILING.add("points b");

        send("points", "k", "a", "a", "b", "c");
        send("old-points", "k", "a");

        assertThat(cases("points")).map(Case::reason).containsExactly(Reason.FAILED, Reason.HELD);
        assertThat(cases("points").get(0).error())
                .contains("IllegalStateException", "points b fails")
                .doesNotContain("MessageHandling");
        assertThat(Collections.frequency(CALLS, "points b")).isEqualTo(5);
        eventually(() -> assertThat(topics.read("points.compensation")).hasSize(1));
        replayAll("points");
        assertThat(database.jdbc().queryForList("SELECT order_id FROM points ORDER BY seq", String.class))
                .containsExactly("a", "b", "c");
        eventually(() ->
                assertThat(database.number("SELECT COUNT(*) FROM dedup_outbox")).isZero());
        assertThat(topics.read("awarded"))
                .map(record -> new String(record.value(), UTF_8).split("\"", -1)[3])
                .containsOnly("a", "b", "c")
                .hasSize(3);
    }

    @Test
    void aDoubtGoesToTheReconcilerAndAnUnreadableRecordIsNoDoubt() {
        FAILING.add("charge lost");
        topics.send(Topics.record("charges", "other", "no JSON", "messageId", "broken"));

        send("charges", null, "lost", "lost");

        eventually(() -> assertThat(CALLS).contains("asked about lost"));
        eventually(() -> assertThat(cases("charge")).map(Case::reason).containsExactly(Reason.FAILED));
        assertThat(CALLS).containsOnlyOnce("charge lost");
        assertThat(operator.show(cases("charge").get(0).id())
                        .orElseThrow()
                        .original()
                        .value())
                .asString()
                .isEqualTo("no JSON");
    }

    @Test
    void aClassThatIsAConsumerHasStepsAndLanesAndReadsNoAbortedRecord() {
        FAILING.add("after mail 2");
        Map<String, Object> settings =
                Map.of("bootstrap.servers", topics.bootstrapServers(), "transactional.id", "aborting");
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            var unused = producer.send(order("mails", null, "aborted"));
            producer.flush();
            producer.abortTransaction();
        }

        // The broker writes the abort's marker a moment later. At the topic's end it would count as lag for good.
        eventually(() -> assertThat(topics.endOffsets("mails")).containsValue(2L));
        send("mails", null, "1", "2", "1");
        replayAll("mail");

        assertThat(CALLS).containsOnlyOnce("mail 1", "mail 2").doesNotContain("mail aborted");
    }

    @Test
    void otherFunctionsAreLeftAlone() {
        Stream.of("same", "same")
                .forEach(value -> topics.send(Topics.record("unguarded-in-0", null, value, "messageId", value)));

        eventually(() -> assertThat(Collections.frequency(CALLS, "same")).isEqualTo(2));
    }

    @EnableAutoConfiguration
    static class One {
        @Bean
        @Deduplicated(scope = "refused", effects = TRANSACTIONAL)
        Consumer<String> refused() {
            return value -> {};
        }

        @Bean
        Function<String, String> trim() {
            return String::strip;
        }
    }

    @EnableAutoConfiguration
    static class Asynchronous {
        @Bean
        @Deduplicated(scope = "refused", effects = TRANSACTIONAL)
        Function<String, CompletableFuture<String>> refused() {
            return CompletableFuture::completedFuture;
        }
    }

    private void start(Class<?> application, String setting) {
        new SpringApplicationBuilder(application)
                .properties(Map.copyOf(database.springProperties()))
                .properties(
                        "spring.kafka.bootstrap-servers=" + topics.bootstrapServers(),
                        "dedup.lock.type=none",
                        "spring.cloud.function.definition=refused",
                        "spring.cloud.stream.bindings.refused-in-0.group=refused")
                .run("--spring.cloud." + setting)
                .close();
    }

    @ParameterizedTest
    @CsvSource({
        "stream.bindings.refused-in-0.group=, has no group",
        "stream.bindings.refused-in-0.consumer.batch-mode=true, batch-mode",
        "stream.bindings.refused-in-0.error-handler-definition=trim, error-handler-definition",
        "stream.kafka.bindings.refused-in-0.consumer.enable-dlq=true, enable-dlq",
        "stream.kafka.binder.transaction.transaction-id-prefix=tx, Kafka transactions",
        "function.definition=trim, has no binding",
        "function.definition=refused;trim|refused, Do not compose",
        "function.definition=refused;functionRouter, Do not compose or route"
    })
    void aBindingThatCouldLoseARecordStopsStartUp(String setting, String message) {
        assertThatThrownBy(() -> start(One.class, setting))
                .hasStackTraceContaining("One.refused cannot be deduplicated")
                .hasStackTraceContaining(message);
    }

    @Test
    void aFunctionWhoseResultComesLaterIsRefused() {
        assertThatThrownBy(() -> start(Asynchronous.class, "function.definition=refused"))
                .hasStackTraceContaining("would go on after the transaction has ended");
    }
}
