package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.test.Conditions.eventually;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Assertions;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;

@Command(name = "backlog", description = "Measures the heap with a million records behind one that is stuck.")
public final class BacklogBench implements Callable<Integer> {
    private static final int ORDERS = 5000;
    private static final int RECORDS = 1_000_000;

    @Override
    public Integer call() throws InterruptedException {
        try (Stage stage = new Stage(DatabaseKind.POSTGRESQL)) {
            System.out.println(
                    "| the others have | live heap before, MB | while it is stuck | ran meanwhile |\n| --- | ---: | ---: | ---: |");
            Entrant entrant = stage.own(new Entrant(Contender.PARALLEL_CALLS, stage, Gauges.Kind.NONE));
            measure(stage, entrant, "its key", 1);
            measure(stage, entrant, "5,000 keys", ORDERS);
        }
        return 0;
    }

    private static void measure(Stage stage, Entrant entrant, String title, int keys) throws InterruptedException {
        // Most are copies, which take the same room and far less time.
        Track track = new Track(stage, ORDERS, RECORDS / ORDERS - 1, (topic, id) -> Order.record(topic, id, keys));
        entrant.db.jdbc().execute("TRUNCATE TABLE ledger");
        CompletableFuture<Duration> unstuck = new CompletableFuture<>();
        SlowCall.reset(id -> id == 0 ? unstuck.join() : Duration.ZERO);
        long before = liveMegabytes();
        entrant.start(track.topic, track.topic);
        long most = 0;
        // Until the consumer has taken all that it will.
        for (long seen = -1; seen != Stopwatch.POLLED.get() || seen == 0; Thread.sleep(3000)) {
            seen = Stopwatch.POLLED.get();
            most = Math.max(most, liveMegabytes());
        }
        long polled = Stopwatch.POLLED.getAndSet(0);
        long ran = SlowCall.ended();
        unstuck.complete(Duration.ZERO);
        eventually(() -> Assertions.assertEquals(0, stage.topics.lag(track.topic, track.topic)));
        entrant.stop();
        Stopwatch.POLLED.set(0);
        Assert.state(entrant.db.number("SELECT COUNT(*) FROM ledger") == ORDERS, "Not each order had its effect once");
        System.out.printf(Locale.ROOT, "| %s | %d | %d | %,d of %,d polled |%n", title, before, most, ran, polled);
    }

    private static long liveMegabytes() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20;
    }
}
