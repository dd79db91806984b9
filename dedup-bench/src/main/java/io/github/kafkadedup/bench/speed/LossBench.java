package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Service;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.Dump;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "loss", description = "Times records that a restore has lost beside their first run, on PostgreSQL.")
public final class LossBench implements Callable<Integer> {
    private static final int WARM_UP = 20_000;

    @Option(names = "--records")
    private int records = 100_000;

    static class Books extends Ledger {
        @KafkaListener(topics = "${topic}", groupId = "${topic}")
        @Deduplicated(scope = "orders", effects = TRANSACTIONAL)
        void on(Order order) {
            book(order);
        }
    }

    static class Charges extends Ledger {
        @KafkaListener(topics = "${topic}", groupId = "${topic}")
        @Deduplicated(scope = "orders", effects = EXTERNAL, reconciler = "ask")
        void on(Order order) {
            book(order);
        }

        Verdict ask(Order order) {
            book(order);
            return Verdict.happened();
        }
    }

    @Override
    public Integer call() throws InterruptedException {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            System.out.println("| effects | live, a second | lost, a second | share |");
            System.out.println("| --- | ---: | ---: | ---: |");
            time(stage, TRANSACTIONAL, Books.class);
            time(stage, EXTERNAL, Charges.class);
        }
        return 0;
    }

    private void time(Stage stage, Effects effects, Class<?> listener) throws InterruptedException {
        TestDatabase db = stage.database();
        Ledger.createTable(db);
        String topic = stage.newTopic();
        send(stage, topic, 0, WARM_UP);
        run(stage, db, topic, listener, WARM_UP);
        Dump dump = new Dump(requireNonNull(db.jdbc().getDataSource()));
        send(stage, topic, WARM_UP, WARM_UP + records);
        double live = records / run(stage, db, topic, listener, WARM_UP + records);
        dump.restore();
        db.jdbc().execute("VACUUM");
        double lost = records / run(stage, db, topic, listener, WARM_UP + records);
        System.out.printf(Locale.ROOT, "| %s | %,.0f | %,.0f | %.2f |%n", effects, live, lost, lost / live);
    }

    private static void send(Stage stage, String topic, int from, int to) {
        for (int first = from; first < to; first += 10_000) {
            stage.topics.send(IntStream.range(first, Math.min(to, first + 10_000))
                    .mapToObj(id -> Order.record(topic, id, 5000))
                    .toList());
        }
    }

    /** Returns the seconds from the listener's start until the ledger has each order once. */
    private static double run(Stage stage, TestDatabase db, String topic, Class<?> listener, int orders)
            throws InterruptedException {
        Map<String, Object> settings = Map.of(
                "topic", topic, "postgres", true, "spring.kafka.bootstrap-servers", stage.broker.bootstrapServers());
        try (var context = Service.start(
                settings, db.pool(pool -> {}), stage.redis.address().getPort(), listener)) {
            long start = System.nanoTime();
            Service.containers(context).forEach(MessageListenerContainer::start);
            while (stage.topics.lag(topic, topic) > 0 || db.number("SELECT COUNT(*) FROM ledger") < orders) {
                Thread.sleep(100);
            }
            double seconds = (System.nanoTime() - start) / 1e9;
            Assert.state(
                    db.number("SELECT COUNT(*) FROM ledger") == orders
                            && db.number("SELECT COUNT(DISTINCT id) FROM ledger") == orders,
                    "The ledger is wrong");
            return seconds;
        }
    }
}
