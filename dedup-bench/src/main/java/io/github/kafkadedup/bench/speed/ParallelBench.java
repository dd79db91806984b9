package io.github.kafkadedup.bench.speed;

import static java.util.Objects.requireNonNull;

import com.sun.management.OperatingSystemMXBean;
import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.bench.stage.WarmUp;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.regex.Pattern;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.awaitility.Awaitility;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "parallel", description = "Compares slow calls, a hundred at a time on one partition and a pool of 10.")
public final class ParallelBench implements Callable<Integer> {
    static final int AT_A_TIME = 100;
    private static final Duration CALL = Duration.ofMillis(20);

    @Option(names = "--database", description = "postgresql or mariadb.")
    private DatabaseKind kind = DatabaseKind.POSTGRESQL;

    @Option(names = "--rounds")
    private int rounds = 3;

    @Option(names = "--loads", split = ",", description = "Some of: ${COMPLETION-CANDIDATES}.")
    private List<Load> loads = List.of(Load.values());

    @Option(names = "--only", description = "A regular expression for a part of the contenders' names.")
    private String only = "";

    enum Load {
        EVEN("calls of 20 ms", 15_000),
        DELAYED("1 ms on the way to the database", 10_000),
        STRAGGLERS("one call in a hundred takes a second", 15_000),
        HOT_KEYS("five keys have a tenth of the records", 10_000);

        final String title;
        final int orders;

        Load(String title, int orders) {
            this.title = title;
            this.orders = orders;
        }

        Duration call(long id) {
            return this == STRAGGLERS && id % 100 == 50 ? Duration.ofSeconds(1) : CALL;
        }

        ProducerRecord<byte[], byte[]> order(String topic, int id) {
            // Of the multiples of 10, the remainders by 50 are five.
            return Order.record(topic, id, this == HOT_KEYS && id % 10 == 0 ? 50 : 5000);
        }
    }

    /** One contender, which starts on a topic and is stopped by what it returns. */
    private record Runner(String title, TestDatabase db, Gauges gauges, Starter starter) {}

    /** Records a second, and the microseconds of CPU for each in this process and on the whole machine. */
    private record Results(Samples rate, Samples ownCpu, Samples allCpu) {
        Results() {
            this(new Samples(), new Samples(), new Samples());
        }
    }

    private interface Starter {
        AutoCloseable start(String topic) throws Exception;
    }

    @Override
    public Integer call() {
        try (Stage stage = new Stage(kind)) {
            System.out.println(
                    "| load | contender | records a second | CPU µs a record: application | whole machine |\n| --- | --- | ---: | ---: | ---: |");
            Map<Gauges.Kind, List<Runner>> byLine = new EnumMap<>(Gauges.Kind.class);
            for (Load load : loads) {
                Gauges.Kind line = load == Load.DELAYED ? Gauges.Kind.DELAY : Gauges.Kind.NONE;
                if (!byLine.containsKey(line)) {
                    byLine.put(line, warmedUp(stage, line));
                }
                compare(stage, load, requireNonNull(byLine.get(line)));
            }
        }
        return 0;
    }

    private List<Runner> warmedUp(Stage stage, Gauges.Kind line) {
        Map<String, Function<String, Runner>> all = new LinkedHashMap<>();
        for (Contender contender :
                List.of(Contender.PARALLEL_CALLS, Contender.PARALLEL_STEPS, Contender.PARALLEL_DBOS)) {
            if (contender.isOurs() || kind == DatabaseKind.POSTGRESQL) {
                all.put(contender.title, title -> listener(stage, contender, line));
            }
        }
        all.put("Parallel Consumer with an inbox", title -> parallelConsumer(title, stage, line, true, 0));
        all.put(
                "Parallel Consumer with an inbox, 10,000 records ahead",
                title -> parallelConsumer(title, stage, line, true, 10_000));
        all.put("Parallel Consumer, no protection", title -> parallelConsumer(title, stage, line, false, 0));
        all.keySet().removeIf(Pattern.compile(only).asPredicate().negate());
        all.keySet().removeIf(title -> line == Gauges.Kind.DELAY && !isCareful(title));
        List<Runner> runners = new ArrayList<>();
        for (var each : all.entrySet()) {

            Runner runner = each.getValue().apply(each.getKey());
            WarmUp.repeat(runner.title(), () -> race(runner, new Track(stage, 10_000, 0), id -> Duration.ofMillis(1)));
            runner.gauges().slowDown();
            runners.add(runner);
        }
        return runners;
    }

    /** The others keep no order or have no protection, and run only under the first load. */
    private static boolean isCareful(String title) {
        return title.matches(".*(kafka-dedup|inbox).*");
    }

    private static Runner listener(Stage stage, Contender contender, Gauges.Kind line) {
        Entrant entrant = stage.own(new Entrant(contender, stage, line));
        return new Runner(contender.title, entrant.db, entrant.gauges, topic -> {
            entrant.start(topic, UUID.randomUUID().toString());
            return entrant::stop;
        });
    }

    /** Its inbox is as careful as ours: a claim commits before the call, and the success with the row. */
    private static Runner parallelConsumer(String title, Stage stage, Gauges.Kind line, boolean guarded, int buffer) {
        TestDatabase db = stage.database();
        Gauges gauges = new Gauges(line, stage, db);
        JdbcTemplate jdbc = new JdbcTemplate(gauges.dataSource);
        TransactionTemplate transaction = new TransactionTemplate(new JdbcTransactionManager(gauges.dataSource));
        boolean postgres = stage.kind == DatabaseKind.POSTGRESQL;
        Ledger.createTable(db);
        jdbc.execute("CREATE TABLE inbox (" + Peers.idColumn(postgres) + ", done BOOLEAN NOT NULL)");
        String claim = postgres
                ? "INSERT INTO inbox VALUES (?, FALSE) ON CONFLICT DO NOTHING"
                : "INSERT IGNORE INTO inbox VALUES (?, FALSE)";
        BiConsumer<String, byte[]> handler = (id, value) -> {
            Order order = new Order.Reader().deserialize("", value);
            if (!guarded) {
                SlowCall.make(order);
                Ledger.book(jdbc, order);
            } else if (jdbc.update(claim, id) == 1) {
                SlowCall.make(order);
                transaction.executeWithoutResult(status -> {
                    Ledger.book(jdbc, order);
                    jdbc.update("UPDATE inbox SET done = TRUE WHERE id = ?", id);
                });
            }
        };
        return new Runner(
                title,
                db,
                gauges,
                topic -> ParallelConsumerPeer.start(stage.broker.bootstrapServers(), topic, buffer, handler));
    }

    private void compare(Stage stage, Load load, List<Runner> all) {
        List<Runner> runners = all.stream()
                .filter(runner -> load == Load.EVEN || isCareful(runner.title()))
                .toList();
        Map<Runner, Results> results = new LinkedHashMap<>();
        for (int round = 0; round < rounds; round++) {
            Track track = new Track(stage, load.orders, 0, load::order);
            for (Runner runner : runners) {
                measure(runner, track, load, results.computeIfAbsent(runner, unused -> new Results()));
            }
        }
        results.forEach((runner, of) -> System.out.printf(
                "| %s | %s | %s | %s | %s |%n", load.title, runner.title(), of.rate(), of.ownCpu(), of.allCpu()));
    }

    /** The CPU time includes starting and stopping the consumer. */
    private static void measure(Runner runner, Track track, Load load, Results results) {
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        // Each reading of the load covers the time since the last.
        var unused = system.getCpuLoad();
        long start = System.nanoTime();
        long ownBefore = system.getProcessCpuTime();
        results.rate().add(race(runner, track, load::call));
        double allNanos = system.getCpuLoad() * system.getAvailableProcessors() * (System.nanoTime() - start);
        results.ownCpu().add((system.getProcessCpuTime() - ownBefore) / 1e3 / track.orders);
        results.allCpu().add(allNanos / 1e3 / track.orders);
    }

    /** A run lasts from the start of its first call until its last row has committed. */
    private static double race(Runner runner, Track track, LongFunction<Duration> call) {
        runner.db().jdbc().execute("TRUNCATE TABLE ledger");
        SlowCall.reset(call);
        long end;
        try (AutoCloseable running = runner.starter().start(track.topic)) {
            Awaitility.await()
                    .atMost(Duration.ofMinutes(2))
                    .pollInterval(Duration.ofMillis(5))
                    .until(() -> SlowCall.ended() >= track.orders
                            && runner.db().number("SELECT COUNT(*) FROM ledger") >= track.orders);
            end = System.nanoTime();
        } catch (Exception e) {
            throw new IllegalStateException(runner.title() + " has failed", e);
        }
        Assert.state(
                SlowCall.ended() == track.orders
                        && runner.db().number("SELECT COUNT(DISTINCT id) FROM ledger") == track.orders,
                runner.title() + " did not have each effect once");
        return track.orders * 1e9 / (end - SlowCall.firstBegan());
    }
}
