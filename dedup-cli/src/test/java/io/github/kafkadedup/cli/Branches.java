package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.kafka.DeduplicatedConsumer;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.Assert;

/** An application whose tenants acme and initech are in the database eu, and globex in us. Records of hooli wait for a third. */
final class Branches extends AbstractRoutingDataSource implements Tenants, AutoCloseable {
    final String scope = "pay-" + UUID.randomUUID().toString().substring(0, 4);
    final Map<String, TestDatabase> databases = Stream.of("main", "eu", "us")
            .collect(Collectors.toMap(name -> name, name -> DatabaseKind.POSTGRESQL.create()));
    final Map<String, String> places =
            new ConcurrentHashMap<>(Map.of("acme", "eu", "initech", "eu", "globex", "us", "hooli", "asia"));
    final List<String> paid = new CopyOnWriteArrayList<>();
    final TcpProxy lineToUs = new TcpProxy(databases.get("us").server().address());
    volatile boolean broken = true;

    private final ThreadLocal<String> current = new ThreadLocal<>();
    private final Topics topics = new Topics(Servers.kafka());
    private final Deduplicator deduplicator;
    private final KafkaConsumer<String, String> kafka = new KafkaConsumer<>(Backoffice.client(scope));
    private final DeduplicatedConsumer<String, String> consumer;

    /** Each tenant has one record that has failed, or is postponed. */
    Branches() {
        topics.create(scope, 1);
        setDefaultTargetDataSource(databases.get("main").jdbc().getDataSource());
        setTargetDataSources(Map.copyOf(databases()));
        afterPropertiesSet();
        DedupSettings settings = new DedupSettings();
        settings.getJdbc().setInitializeSchema(DedupSettings.InitializeSchema.ALWAYS);
        settings.getRetry().setTries(1);
        settings.getRetry().setFor(Duration.ZERO);
        deduplicator =
                Deduplicator.builder(this).settings(settings).tenants(this).build();
        kafka.subscribe(List.of(scope));
        consumer = DeduplicatedConsumer.around(kafka, Backoffice.client(scope))
                .scope(scope, Effects.TRANSACTIONAL)
                .tenant("#key")
                .build(deduplicator, (record, connection) -> {
                    Assert.state(!broken, "failing on purpose");
                    paid.add(record.key());
                });
        Stream.of("acme", "initech", "globex", "hooli")
                .forEach(tenant -> topics.send(Topics.record(scope, tenant, "order", "messageId", "m-1")));
        await(() -> assertThat(Stream.of("eu", "us")
                        .map(name -> deduplicator.operator(name).backlog(scope).total()))
                .containsExactly(2L, 1L));
        await(() -> assertThat(
                        deduplicator.operator().backlog(scope).postponed().cases() + topics.lag(scope, scope) * 100)
                .isOne());
    }

    /** Polls meanwhile. */
    void await(Runnable assertions) {
        eventually(() -> {
            consumer.poll(Duration.ofMillis(20));
            assertions.run();
        });
    }

    @Override
    protected Object determineCurrentLookupKey() {
        return current.get();
    }

    @Override
    public AutoCloseable enter(String tenant) {
        current.set(places.get(tenant));
        return current::remove;
    }

    @Override
    public Map<String, DataSource> databases() {
        return Stream.of("eu", "us")
                .collect(Collectors.toMap(
                        name -> name, name -> databases.get(name).jdbc().getDataSource()));
    }

    @Override
    public String databaseOf(String tenant) {
        return places.get(tenant);
    }

    void stopListening() {
        deduplicator.pause();
    }

    List<String> urls() {
        return List.of(
                databases.get("eu").url(),
                databases.get("main").url(),
                databases.get("us").urlThrough(lineToUs.address()) + "&password=postgres");
    }

    Backoffice.Run dedup(String... arguments) {
        return Backoffice.run(
                Map.of("DEDUP_URL", String.join(" ", urls()), "DEDUP_USER", "postgres", "DEDUP_PASSWORD", "postgres"),
                "",
                arguments);
    }

    @Override
    public void close() throws IOException {
        consumer.close();
        kafka.close();
        deduplicator.close();
        topics.close();
        lineToUs.close();
        databases.values().forEach(TestDatabase::close);
    }
}
