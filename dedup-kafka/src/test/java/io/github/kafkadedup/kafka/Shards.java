package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Tenants;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.Dump;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.Assert;
import org.springframework.util.ObjectUtils;

/**
 * An application with Spring's routing data source, and the databases a and b beside its main one. The tenants acme and initech are in a,
 * globex is in b, and all others are in the main one. A record's value is its tenant and a number.
 */
final class Shards implements Tenants, AutoCloseable {
    final App app;
    final Map<String, Shard> all = new ConcurrentHashMap<>();
    final Map<String, DataSource> listed = new ConcurrentHashMap<>();
    final Map<String, String> places = new ConcurrentHashMap<>(Map.of("acme", "a", "initech", "a", "globex", "b"));

    /** Where the data source leads a tenant, if not to its place. */
    final Map<String, String> detours = new ConcurrentHashMap<>();

    final AtomicInteger listings = new AtomicInteger();
    private final ThreadLocal<String> current = new ThreadLocal<>();

    record Shard(TestDatabase db, TcpProxy line, HikariDataSource pool) {
        List<String> ledger() {
            return db.jdbc().queryForList("SELECT entry FROM ledger ORDER BY seq", String.class);
        }

        Operator operator() {
            return new Operator(db.jdbc().getDataSource());
        }

        Dump dump() {
            return new Dump(db.jdbc().getDataSource());
        }
    }

    static class Wiring {
        @Bean(destroyMethod = "")
        Tenants tenants(Script script) {
            return script.tenants;
        }
    }

    Shards() {
        this(DatabaseKind.POSTGRESQL);
    }

    Shards(DatabaseKind kind) {
        app = new App(kind).with("spring.kafka.consumer.fetch-max-wait", "50ms");
        app.script.tenants = this;
        add("a");
        add("b");
        DataSource main = app.dataSource;
        AbstractRoutingDataSource routing = new AbstractRoutingDataSource() {
            @Override
            protected Object determineCurrentLookupKey() {
                return current.get() == null ? null : detours.getOrDefault(current.get(), places.get(current.get()));
            }

            @Override
            protected DataSource determineTargetDataSource() {
                Object name = determineCurrentLookupKey();
                return name == null ? main : all.get(name).pool();
            }
        };
        routing.setTargetDataSources(Map.of());
        app.dataSource = routing;
    }

    /** Its pool waits half a minute for a connection, as by default. */
    Shard add(String name) {
        return add(name, pool -> {});
    }

    Shard add(String name, Consumer<HikariDataSource> prepare) {
        TestDatabase db = app.db.kind().create();
        db.createTable("ledger", "entry VARCHAR(200) NOT NULL");
        TcpProxy line = new TcpProxy(db.server().address());
        Shard shard = new Shard(db, line, db.pool(pool -> pool.setJdbcUrl(db.urlThrough(line.address()))));
        prepare.accept(shard.pool());
        all.put(name, shard);
        listed.put(name, shard.pool());
        return shard;
    }

    Shard a() {
        return all.get("a");
    }

    Shard b() {
        return all.get("b");
    }

    @Override
    public AutoCloseable enter(String tenant) {
        Assert.isTrue(!tenant.equals("stranger"), "No such tenant");
        current.set(tenant);
        return current::remove;
    }

    @Override
    public Map<String, DataSource> databases() {
        listings.incrementAndGet();
        return listed;
    }

    @Override
    public String databaseOf(String tenant) {
        return places.get(tenant);
    }

    /** Returns once the scope is open in each database. */
    Shards start(Class<?>... beans) {
        app.start(ObjectUtils.addObjectToArray(beans, Wiring.class));
        listed.keySet()
                .forEach(name -> eventually(
                        () -> assertThat(deduplicator().operator(name).scopes()).isNotEmpty()));
        return this;
    }

    Deduplicator deduplicator() {
        return app.context.getBean(Deduplicator.class);
    }

    /** Sends these numbers for each of the tenants in turn. All tenants use the same message ids, and the same three Kafka keys. */
    Shards send(int from, int to, String... tenants) {
        app.send(IntStream.range(from, to)
                .boxed()
                .flatMap(i -> Stream.of(tenants)
                        .map(tenant ->
                                app.record("k" + i % 3, tenant + " " + i, "messageId", "m" + i, "tenant", tenant)))
                .toList());
        return this;
    }

    long postponed() {
        return app.db.number("SELECT COUNT(*) FROM dedup_postponed");
    }

    List<Case> openCases(Shard shard) {
        return shard.operator().cases(CaseFilter.open(app.name), 0, 1000);
    }

    /** Waits until a ledger has the first records of just these tenants, each once and in the order of its Kafka key. */
    static void assertBooked(Supplier<List<String>> ledger, int count, String... tenants) {
        eventually(() -> assertThat(ledger.get()).hasSizeGreaterThanOrEqualTo(count * tenants.length));
        Map<String, List<Integer>> booked = ledger.get().stream()
                .map(entry -> entry.split(" ", 2))
                .collect(Collectors.groupingBy(
                        entry -> entry[0],
                        Collectors.mapping(entry -> Integer.valueOf(entry[1]), Collectors.toList())));
        assertThat(booked).containsOnlyKeys(tenants).allSatisfy((tenant, numbers) -> {
            assertThat(numbers)
                    .containsExactlyInAnyOrderElementsOf(
                            IntStream.range(0, count).boxed().toList());
            assertThat(numbers.stream()
                            .collect(Collectors.groupingBy(i -> i % 3))
                            .values())
                    .allSatisfy(ofKey -> assertThat(ofKey).isSorted());
        });
    }

    @Override
    public void close() throws IOException {
        app.close();
        for (Shard shard : all.values()) {
            shard.line().close();
            shard.db().close();
        }
    }
}
