package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcTemplateAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.env.MapPropertySource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.util.ObjectUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * A Boot application as users run it: with a plain pool, Redis and default settings. It has a database, a topic, a group and a
 * scope of its own, the last three of one name.
 */
final class App implements AutoCloseable {
    private static final Supplier<Topics> SHARED = SingletonSupplier.of(() -> new Topics(Servers.kafka()));

    final String name = "t" + UUID.randomUUID().toString().substring(0, 8);
    final TestDatabase db;
    final Topics topics;
    final Map<String, Object> properties = new HashMap<>();
    final Script script = new Script();
    DataSource dataSource;
    FaultyDataSource faults;
    AnnotationConfigApplicationContext context;
    boolean hasRedis = true;

    @ImportAutoConfiguration({
        AopAutoConfiguration.class,
        DataSourceTransactionManagerAutoConfiguration.class,
        JdbcTemplateAutoConfiguration.class,
        TransactionAutoConfiguration.class,
        KafkaAutoConfiguration.class,
        DedupAutoConfiguration.class,
        DedupKafkaAutoConfiguration.class
    })
    static class Wiring {}

    App() {
        this(DatabaseKind.POSTGRESQL);
    }

    App(DatabaseKind kind) {
        this(kind, Servers.kafka(), SHARED.get());
    }

    App(DatabaseKind kind, String broker, Topics topics) {
        this.topics = topics;
        db = kind.create();
        db.createTable("ledger", "entry VARCHAR(200) NOT NULL");
        withPool(pool -> {}, UnaryOperator.identity());
        properties.putAll(Map.of(
                "topic", name,
                "spring.kafka.bootstrap-servers", broker,
                "spring.kafka.consumer.group-id", name,
                "spring.kafka.consumer.auto-offset-reset", "earliest",
                "dedup.jdbc.initialize-schema", "always"));
    }

    /** For a test that looks at a FAILED case or decides it, or has a reconciler asked, and cannot wait for that. */
    App withShortWaits() {
        return with("spring.kafka.consumer.fetch-max-wait", "50ms")
                .with("dedup.reconcile-after", "0s")
                .with("dedup.retry.back-off", "10ms")
                .with("dedup.retry.for", "0s");
    }

    /** Takes back {@link #withShortWaits}. */
    App withDefaults() {
        properties.keySet().removeIf(name -> name.matches("dedup\\.(retry|reconcile).*|.*fetch-max-wait"));
        return this;
    }

    /** Replaces the pool. The {@link #faults} stand between that and the driver. */
    App withPool(Consumer<HikariConfig> settings, UnaryOperator<DataSource> wrapper) {
        HikariDataSource pool = db.pool(settings);
        faults = FaultyDataSource.below(pool);
        dataSource = wrapper.apply(pool);
        return this;
    }

    static class WithRedis {
        @Bean
        LettuceConnectionFactory redis() {
            return new LettuceConnectionFactory(Loopback.HOST, Servers.redis().getPort());
        }
    }

    App with(String property, Object value) {
        properties.put(property, value);
        return this;
    }

    App partitions(int count) {
        topics.create(name, count);
        return this;
    }

    App start(Class<?>... beans) {
        if (!topics.exists(name)) {
            partitions(1);
        }
        context = start(
                properties,
                dataSource,
                script,
                hasRedis ? ObjectUtils.addObjectToArray(beans, WithRedis.class) : beans);
        return this;
    }

    static AnnotationConfigApplicationContext start(
            Map<String, Object> properties, DataSource dataSource, Script script, Class<?>... beans) {
        AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", properties));
        context.registerBean(PropertySourcesPlaceholderConfigurer.class);
        // The pool outlives its context, for a test that starts another.
        context.registerBean("dataSource", DataSource.class, () -> dataSource, bean -> bean.setDestroyMethodName(""));
        context.registerBean(Script.class, () -> script);
        script.jdbc = new JdbcTemplate(dataSource);
        context.register(beans);
        context.register(Wiring.class);
        context.refresh();
        return context;
    }

    /** Returns the settings of a plain consumer of text. */
    Map<String, Object> consumerSettings() {
        return Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "group.id",
                name,
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false,
                "fetch.max.wait.ms",
                50,
                "heartbeat.interval.ms",
                200,
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                StringDeserializer.class);
    }

    String offsetMetadata() throws Exception {
        return topics.admin()
                .listConsumerGroupOffsets(name)
                .partitionsToOffsetAndMetadata()
                .get()
                .get(new TopicPartition(name, 0))
                .metadata();
    }

    void stop() {
        if (context != null) {
            context.close();
        }
    }

    void rewindAndStart(Class<?>... beans) {
        stop();
        topics.rewind(name, name);
        start(beans);
    }

    /** Sends records whose Kafka key and message id are their value. */
    App send(String... values) {
        return send(Stream.of(values)
                .map(value -> record(value, value, "messageId", value))
                .toList());
    }

    App sendWithKey(String key, String... values) {
        return send(Stream.of(values)
                .map(value -> record(key, value, "messageId", value))
                .toList());
    }

    App send(List<ProducerRecord<byte[], byte[]>> records) {
        if (!topics.exists(name)) {
            partitions(1);
        }
        topics.send(records);
        return this;
    }

    void sendTo(int partition, String value) {
        ProducerRecord<byte[], byte[]> record = record(null, value, "messageId", value);
        topics.send(new ProducerRecord<>(name, partition, record.key(), record.value(), record.headers()));
    }

    ProducerRecord<byte[], byte[]> record(String key, String value, String... headers) {
        return Topics.record(name, key, value, headers);
    }

    /** Waits until every offset is committed, and returns the ledger. */
    List<String> drained() {
        eventually(() -> assertThat(topics.lag(name, name)).as("lag").isZero());
        return ledger();
    }

    long committed() {
        return topics.committed(name, name);
    }

    List<String> ledger() {
        return db.jdbc().queryForList("SELECT entry FROM ledger ORDER BY seq", String.class);
    }

    @SuppressWarnings("unchecked")
    KafkaTemplate<Object, Object> kafka() {
        return context.getBean(KafkaTemplate.class);
    }

    /** Keeps this application's relays from reading, as if it died after each commit. {@code faults.heal()} ends that. */
    void stopRelays() {
        faults.intercept(call -> {
            if (call.fetchesSends()) {
                throw new SQLException("stopped on purpose");
            }
            return call.proceed();
        });
    }

    void awaitEmptyOutbox() {
        eventually(
                () -> assertThat(db.number("SELECT COUNT(*) FROM dedup_outbox")).isZero());
    }

    /** Waits until each scope has purged once. That pass ends by setting the time of the next, ten minutes on. */
    void awaitFirstPurge() {
        eventually(() -> assertThat(db.number("SELECT MIN(purge_due_ms) FROM dedup_scope"))
                .isGreaterThan(System.currentTimeMillis() + 120_000));
    }

    static List<String> values(List<ConsumerRecord<byte[], byte[]>> records) {
        return records.stream().map(record -> new String(record.value(), UTF_8)).toList();
    }

    /** Returns the values of the records that a deduplicated listener would run. */
    static List<String> firstCopies(List<ConsumerRecord<byte[], byte[]>> records) {
        Set<String> ids = new HashSet<>();
        return values(records.stream()
                .filter(record -> ids.add(header(record, "messageId")))
                .toList());
    }

    Operator operator() {
        return new Operator(db.jdbc().getDataSource());
    }

    List<Case> openCases() {
        return operator().cases(new CaseFilter(null, null, null, null, null, false), 0, 1000);
    }

    List<Reason> reasons() {
        return openCases().stream().map(Case::reason).toList();
    }

    Original original(Case parked) {
        return operator().show(parked.id()).orElseThrow().original();
    }

    /** Replays every open case, waits until none is left, and returns the ledger. */
    List<String> replayed() {
        openCases().forEach(parked -> operator().decide(parked, Decision.REPLAY, "tester", ""));
        return settled();
    }

    List<String> settled() {
        drained();
        eventually(() -> assertThat(openCases()).isEmpty());
        return ledger();
    }

    List<ConsumerRecord<byte[], byte[]>> awaitRecords(String topic, int count) {
        eventually(() -> assertThat(topics.exists(topic)).isTrue());
        eventually(() -> assertThat(topics.read(topic)).hasSizeGreaterThanOrEqualTo(count));
        return topics.read(topic);
    }

    static String header(ConsumerRecord<?, ?> record, String name) {
        return new String(record.headers().lastHeader(name).value(), UTF_8);
    }

    @Override
    public void close() {
        stop();
        db.close();
    }
}
