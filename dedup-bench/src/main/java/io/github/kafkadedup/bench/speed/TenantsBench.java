package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Service;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.bench.stage.TenantRouting;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.Conditions;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import io.github.kafkadedup.test.internal.TcpProxy;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Assertions;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "tenants",
        description =
                "Measures tenants in several databases, on PostgreSQL: one that is away, shards, idle databases, and memory.")
public final class TenantsBench implements Callable<Integer> {

    @Option(names = "--only", split = ",", description = "Of away, shards, idle and memory.")
    private List<String> only = List.of("away", "shards", "idle", "memory");

    @Option(names = "--pool", description = "The connections of each database, two of which the library leaves free.")
    private int poolSize = 6;

    @SuppressWarnings("NullAway.Init")
    private Stage stage;

    static class Books extends Ledger {
        @KafkaListener(topics = "${topic}", groupId = "${topic}")
        @Deduplicated(scope = "orders", effects = TRANSACTIONAL, tenant = "customer")
        void on(Order order) {
            book(order);
        }
    }

    /** An application with one partition, whose tenants are spread evenly over the first of its databases. */
    private final class Setup implements AutoCloseable {
        final String topic = stage.newTopic();
        final List<TestDatabase> databases = new ArrayList<>();
        final List<TcpProxy> lines = new ArrayList<>();
        final List<HikariDataSource> pools = new ArrayList<>();
        final LongAdder statements = new LongAdder();
        final ConfigurableApplicationContext context;
        int sent;

        /** The first database is the main one. With null for the delay, there is no proxy. */
        Setup(int count, int used, int parallelism, @Nullable Duration delay) {
            IntStream.rangeClosed(0, count).forEach(number -> add(delay));
            Map<String, DataSource> named =
                    IntStream.rangeClosed(1, count).boxed().collect(Collectors.toMap(i -> "db" + i, pools::get));
            context = Service.start(
                    Map.of(
                            "topic",
                            topic,
                            "postgres",
                            true,
                            "spring.kafka.bootstrap-servers",
                            stage.broker.bootstrapServers(),
                            "dedup.scopes.orders.parallelism",
                            parallelism),
                    new TenantRouting(
                            pools.get(0),
                            named,
                            tenant -> "db" + (1 + Integer.parseInt(tenant.substring("customer-".length())) % used)),
                    stage.redis.address().getPort(),
                    Books.class);
            Service.containers(context).forEach(MessageListenerContainer::start);
            Conditions.eventually(() -> Assertions.assertDoesNotThrow(() -> databases.forEach(
                    db -> Assert.state(db.number("SELECT MIN(purge_due_ms) FROM dedup_scope") > 0, "It is not open"))));
        }

        private void add(@Nullable Duration delay) {
            TestDatabase db = stage.database();
            // Its own pool would keep a connection to each.
            ((HikariDataSource) requireNonNull(db.jdbc().getDataSource())).setIdleTimeout(10_000);
            Ledger.createTable(db);
            HikariDataSource pool = db.pool(settings -> {
                settings.setMaximumPoolSize(poolSize);
                settings.setIdleTimeout(10_000);
                settings.setPoolName("pool-of-the-application");
            });
            if (delay != null) {
                TcpProxy line = stage.own(new TcpProxy(db.server().address()));
                line.delay(delay);
                lines.add(line);
                pool.setJdbcUrl(db.urlThrough(line.address()));
            } else {
                FaultyDataSource.below(pool).intercept(call -> {
                    statements.increment();
                    return call.proceed();
                });
            }
            databases.add(db);
            pools.add(pool);
        }

        /** Sends records, and returns how many a second the listener then gets past, until nothing is left to run where it can. */
        double run(int records, int tenants, int connected) throws InterruptedException {
            Service.containers(context).forEach(MessageListenerContainer::pause);
            for (int end = sent + records; sent < end; sent += 1000) {
                stage.topics.send(IntStream.range(sent, sent + 1000)
                        .mapToObj(id -> Order.record(topic, id, tenants))
                        .toList());
            }
            List<TestDatabase> watched = databases.subList(1, 1 + connected);
            LongSupplier booked = () -> watched.stream()
                    .mapToLong(db -> db.number("SELECT COUNT(*) FROM ledger"))
                    .sum();
            Thread.sleep(500);
            long before = booked.getAsLong();
            Service.containers(context).forEach(MessageListenerContainer::resume);
            while (booked.getAsLong() == before) {
                Thread.sleep(5);
            }
            long first = booked.getAsLong();
            long start = System.nanoTime();
            while (stage.topics.lag(topic, topic) > 0
                    || (connected == databases.size() - 1
                            && databases.get(0).number("SELECT COUNT(*) FROM dedup_postponed") > 0)) {
                Thread.sleep(50);
            }
            return (booked.getAsLong() - first) / ((System.nanoTime() - start) / 1e9);
        }

        @Override
        public void close() {
            context.close();
            databases.forEach(TestDatabase::close);
        }
    }

    @Override
    public Integer call() throws InterruptedException {
        try (Stage started = new Stage(DatabaseKind.POSTGRESQL)) {
            stage = started;
            if (only.contains("away")) {
                away(1, 3000);
                away(8, 12_000);
            }
            if (only.contains("shards")) {
                shards();
            }
            if (only.contains("idle")) {
                idle(2);
                idle(200);
            }
            if (only.contains("memory")) {
                memory();
            }
        }
        return 0;
    }

    private static void print(String format, Object... values) {
        System.out.println(String.format(Locale.ROOT, format, values));
    }

    /** The time includes noticing it. */
    private void away(int parallelism, int records) throws InterruptedException {
        try (Setup setup = new Setup(3, 3, parallelism, Duration.ofMillis(1))) {
            setup.run(records, 300, 3);
            double whole = setup.run(records, 300, 2);
            setup.lines.get(3).down();
            double away = setup.run(records, 300, 2);
            setup.lines.get(3).heal();
            long start = System.nanoTime();
            Conditions.eventually(() ->
                    Assertions.assertEquals(records, setup.databases.get(3).number("SELECT COUNT(*) FROM ledger")));
            print(
                    "parallelism %d: two of three databases get %,.0f records a second, and %,.0f while the third is away (%.0f%%). Its %,d have run %.1f s after its return",
                    parallelism, whole, away, 100 * away / whole, records / 3, (System.nanoTime() - start) / 1e9);
        }
    }

    private void shards() throws InterruptedException {
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        for (int shards : List.of(1, 4)) {
            try (Setup setup = new Setup(shards, shards, 32, Duration.ofMillis(1))) {
                setup.run(5_000 * shards, 400, shards);
                system.getCpuLoad();
                double rate = setup.run(10_000 * shards, 400, shards);
                print(
                        "%d shard(s) with a pool of %d each: %,.0f records a second, with the processors %.0f%% busy",
                        shards, poolSize, rate, 100 * system.getCpuLoad());
            }
        }
    }

    private void idle(int databases) throws InterruptedException {
        try (Setup setup = new Setup(databases, 2, 1, null)) {
            setup.run(1000, 2, databases);
            Thread.sleep(20_000);
            setup.statements.reset();
            IntSummaryStatistics threads = new IntSummaryStatistics();
            IntSummaryStatistics borrowed = new IntSummaryStatistics();
            for (int second = 0; second < 30; second++) {
                Thread.sleep(1000);
                threads.accept((int) Thread.getAllStackTraces().keySet().stream()
                        .filter(thread -> thread.getName().startsWith("dedup-"))
                        .count());
                borrowed.accept(setup.pools.stream()
                        .skip(1)
                        .mapToInt(pool -> pool.getHikariPoolMXBean().getActiveConnections())
                        .sum());
            }
            print(
                    "%d idle databases: %.1f statements a second in all, %d to %d threads, %.2f connections in use, and %d left in their pools",
                    databases,
                    setup.statements.sum() / 30.0,
                    threads.getMin(),
                    threads.getMax(),
                    borrowed.getAverage(),
                    setup.pools.stream()
                            .skip(1)
                            .mapToInt(pool -> pool.getHikariPoolMXBean().getTotalConnections())
                            .sum());
        }
    }

    private void memory() throws InterruptedException {
        try (Setup setup = new Setup(4, 4, 8, null)) {
            for (int tenants : List.of(100, 100_000)) {
                setup.run(tenants == 100 ? 20_000 : tenants, tenants, 4);
                ManagementFactory.getMemoryMXBean().gc();
                print(
                        "after %,d tenants: %.1f MB of live heap",
                        tenants,
                        ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1e6);
            }
        }
    }
}
