package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.Topics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.util.ReflectionUtils;
import tools.jackson.databind.json.JsonMapper;

/** Which records are the same, and which must not overtake each other, in topics that were not made for the library. */
class OrderAndIdentityTest {
    @AutoClose
    private final App app = new App();

    @ParameterizedTest
    @ValueSource(strings = {"X-Tenant-ID", "tenant", "ce_tenantid"})
    void aHeaderThatNamesATenantIsContent(String header) {
        app.send(Stream.of("acme", "acme", "globex")
                .map(tenant -> app.record("k", "{}", "messageId", "1", header, tenant))
                .toList());

        assertThat(app.start(Listeners.Plain.class).drained()).hasSize(1);
        assertThat(app.operator().describe(app.openCases()))
                .singleElement()
                .matches(line -> line.differences().equals(header));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void recordsWithoutAKeyKeepTheirOrderOnlyWhereKafkaGivesThemOne(int partitions) {
        app.partitions(partitions).with("dedup.retry.back-off", "10ms").script.fail("100", Integer.MAX_VALUE);
        app.sendTo(0, "100");
        app.sendTo(0, "200");
        app.start(Listeners.Plain.class).drained();

        app.script.heal();

        assertThat(app.settled()).isEqualTo(partitions == 1 ? List.of("100", "200") : List.of("200", "100"));
    }

    static class Debezium extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"source.table", "#key ?: (op == 'r' ? #record.offset() : #fingerprint)", "source.lsn"},
                ignore = {"ts_ms", "ts_us", "ts_ns"})
        public void on(String change) throws Exception {
            script.book(JsonMapper.shared().readTree(change).get("op").asString());
        }
    }

    private ProducerRecord<byte[], byte[]> change(String key, String op, int lsn, String row) {
        return app.record(key, """
                {"after": %s, "source": {"table": "lamps", "lsn": %d}, "op": "%s", "ts_ms": %d}""".formatted(row, lsn, op, System.nanoTime()));
    }

    @Test
    void theRecipeForDebeziumCoversATruncateAndATableWithoutAPrimaryKey() throws IOException {
        Supplier<List<ProducerRecord<byte[], byte[]>>> log = () -> List.of(
                change(null, "t", 2, "null"),
                change("{\"id\":1}", "c", 3, "{\"id\":1}"),
                change(null, "c", 4, "{\"on\":true}"),
                change(null, "c", 4, "{\"on\":false}"));
        app.send(List.of(change(null, "r", 1, "{\"on\":true}"), change(null, "r", 1, "{\"on\":true}")))
                .send(log.get())
                .send(log.get());

        assertThat(app.start(Debezium.class).settled()).containsExactly("r", "r", "t", "c", "c", "c");
        assertThat(Files.readString(Path.of("../docs/recipes.md")))
                .contains(ReflectionUtils.findMethod(Debezium.class, "on", String.class)
                        .getAnnotation(Deduplicated.class)
                        .businessKey());
    }

    static class Mirrored extends Listeners.Scripted {
        @KafkaListener(topicPattern = "(eu\\.)?${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theCaseOfAMirroredRecordNamesItsTopicAndTheSettingThatClosesIt(boolean firstIsGone) throws Exception {
        String mirror = "eu." + app.name;
        app.topics.create(mirror, 1);
        app.send("a", "b").start(Mirrored.class).drained();
        if (firstIsGone) {
            app.topics
                    .admin()
                    .deleteRecords(Map.of(new TopicPartition(app.name, 0), RecordsToDelete.beforeOffset(2)))
                    .all()
                    .get();
        }
        app.topics.send(List.of(
                Topics.record(mirror, "a", "a", "messageId", "a"),
                Topics.record(mirror, "b", "other", "messageId", "b")));

        eventually(() -> assertThat(app.openCases()).hasSize(2));
        assertThat(app.openCases().get(0).error()).contains(mirror, app.name + ".across-topics=true");
        assertThat(app.openCases().get(1).error()).contains("other content");

        app.stop();
        app.topics.send(Topics.record(mirror, "b", "b", "messageId", "b"));
        app.with("dedup.scopes." + app.name + ".across-topics", true).start(Mirrored.class);

        eventually(() -> assertThat(app.topics.lag(app.name, mirror)).isZero());
        eventually(() -> assertThat(app.openCases())
                .singleElement()
                .matches(parked -> parked.position().startsWith(mirror + "/0/1/")));
        assertThat(app.ledger()).containsExactly("a", "b");
    }

    /** Fails the reader's clients while its topic is listed. The listener's own consumer has a group. */
    public static class Unreachable implements MetricsReporter {
        static final Map<String, AtomicInteger> REFUSALS = new ConcurrentHashMap<>();

        @Override
        public void configure(Map<String, ?> settings) {
            AtomicInteger refusals = REFUSALS.get(String.valueOf(settings.get("test.topic")));
            if (refusals != null && "none".equals(settings.get("auto.offset.reset"))) {
                refusals.incrementAndGet();
                throw new KafkaException("away on purpose");
            }
        }

        @Override
        public void init(List<KafkaMetric> metrics) {}

        @Override
        public void metricChange(KafkaMetric metric) {}

        @Override
        public void metricRemoval(KafkaMetric metric) {}

        @Override
        public void close() {}
    }

    /** Its class fills a field by itself, so only the first record can show that the second is a copy. */
    public static class Stamped {
        public int cents;
        public String readAt = UUID.randomUUID().toString();
    }

    static class Stamping extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(Stamped order) throws Exception {
            script.book(order.cents);
        }
    }

    @Test
    void aFirstRecordThatCannotBeReadJustNowIsNotGone() {
        AtomicInteger refusals = new AtomicInteger();
        Unreachable.REFUSALS.put(app.name, refusals);
        app.with("spring.kafka.properties[metric.reporters]", Unreachable.class.getName())
                .with("spring.kafka.properties[test.topic]", app.name);
        app.start(Stamping.class, Listeners.JsonConverter.class).send("{\"cents\":5}", "{\"cents\":5}");

        eventually(() ->
                assertThat(refusals.get() > 4 || !app.openCases().isEmpty()).isTrue());
        Unreachable.REFUSALS.remove(app.name);

        assertThat(app.drained()).containsExactly("5");
        assertThat(app.openCases()).isEmpty();
    }

    @Test
    void anOperatorsPurgeKeepsTheKeysWhoseRecordsTheBrokerStillHas() {
        long lastYear = System.currentTimeMillis() - Duration.ofDays(365).toMillis();
        app.topics.create(app.name, 1);
        // The segment is kept for its newest record.
        app.send(List.of(
                new ProducerRecord<>(app.name, 0, lastYear, null, "old".getBytes(UTF_8)), app.record(null, "new")));
        app.start(Listeners.Plain.class).drained();
        app.stop();
        app.db.jdbc().update("UPDATE dedup_inbox SET changed_ms = ?", lastYear);

        assertThat(app.operator().scope(app.name).retention()).isLessThan(Duration.ofDays(100));
        assertThat(app.operator().purge(app.name, progress -> {}).rows()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theCompensationTopicGetsAnExceptionsMessageOnlyIfAsked(boolean asked) {
        app.with("dedup.retry.tries", 1).script.fail("a", Integer.MAX_VALUE, new IOException("card 4111"));
        if (asked) {
            app.with("dedup.scopes." + app.name + ".publish-error-message", true);
        }
        app.send("a").start(Listeners.Plain.class);

        assertThat(App.header(app.awaitRecords(app.name + ".compensation", 1).get(0), CompensationHeaders.ERROR))
                .isEqualTo(asked ? "java.io.IOException: card 4111" : "java.io.IOException");
    }
}
