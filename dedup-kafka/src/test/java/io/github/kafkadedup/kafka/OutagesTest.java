package io.github.kafkadedup.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

/**
 * Recovery with default settings, in real time. The scenarios mostly wait, so they all run at once, and no other test
 * takes the processor from them. {@code -Ddedup.test.outage=600} runs only outages of that many seconds.
 */
@Isolated
@Timeout(value = 1, unit = TimeUnit.HOURS)
@Tag("long")
class OutagesTest {
    private final Map<String, Future<String>> running = new LinkedHashMap<>();

    @TestFactory
    Stream<DynamicTest> withoutAPerson() {
        Integer only = Integer.getInteger("dedup.test.outage");
        for (int seconds : only == null ? List.of(10, 60) : List.of(only)) {
            for (Shop.Away away : Shop.Away.values()) {
                start("it catches up after " + seconds + " s of " + away, () -> catchesUp(away, seconds));
            }
        }
        if (only == null) {
            start("two minutes of time-outs open at most 50 doubts beyond those in flight", OutagesTest::fewDoubts);
            for (Class<?> listener : List.of(Listeners.Plain.class, Listeners.Grouped.class, Listeners.Batch.class)) {
                start(
                        "500 failing records are passed in 3 minutes by " + listener.getSimpleName(),
                        () -> passes500(listener));
            }
        }
        return running.entrySet().stream()
                .map(each -> DynamicTest.dynamicTest(
                        each.getKey(),
                        () -> System.out.println(
                                each.getKey() + ": " + each.getValue().get())));
    }

    private void start(String name, Callable<String> scenario) {
        FutureTask<String> task = new FutureTask<>(scenario);
        running.put(name, task);
        new Thread(task).start();
    }

    private static String catchesUp(Shop.Away away, int seconds) throws InterruptedException {
        try (Shop shop = new Shop(40)) {
            Duration time = shop.catchUpAfter(away, Duration.ofSeconds(seconds));
            shop.assertEachOnceAndInOrder();
            return time.toSeconds() + " s";
        }
    }

    private static String fewDoubts() throws InterruptedException {
        // With 40 keys there could be no more than 40 doubts at a time, whatever the library did.
        try (Shop shop = new Shop(100_000)) {
            shop.catchUpAfter(Shop.Away.TIMING_OUT, Duration.ofMinutes(2));
            shop.assertEachOnceAndInOrder();
            assertThat(shop.doubtfulCalls()).isBetween(20, 50 + 4);
            return shop.doubtfulCalls() + " doubts";
        }
    }

    private static String passes500(Class<?> listener) {
        try (App app = new App()) {
            String[] bad = IntStream.range(0, 500).mapToObj(i -> "bad " + i).toArray(String[]::new);
            Stream.of(bad).forEach(value -> app.script.fail(value, Integer.MAX_VALUE));
            app.send(bad).send("good").start(listener);
            long start = System.nanoTime();
            Awaitility.await()
                    .dontCatchUncaughtExceptions()
                    .pollInterval(Duration.ofSeconds(1))
                    .atMost(Duration.ofMinutes(3))
                    .untilAsserted(() -> assertThat(app.ledger()).containsExactly("good"));
            long seconds = Duration.ofNanos(System.nanoTime() - start).toSeconds();
            assertThat(app.reasons()).hasSize(500).containsOnly(Reason.FAILED);

            app.stop();
            app.script.heal();
            assertThat(app.start(listener).settled()).hasSize(501).doesNotHaveDuplicates();
            return seconds + " s";
        }
    }
}
