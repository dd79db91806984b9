package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Verdict;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.awaitility.Awaitility;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.annotation.KafkaListener;

/** A listener at half its capacity: four threads, calls of 100 ms, and 20 records a second . */
final class Shop implements AutoCloseable {

    private static final Set<String> WITHOUT_REGISTRY = ConcurrentHashMap.newKeySet();

    final App app = new App().partitions(4);
    private final ScheduledExecutorService traffic = Executors.newSingleThreadScheduledExecutor();
    private final AtomicInteger sent = new AtomicInteger();
    private final Gateway gateway;
    private final int keys;

    /** The ways in which the outside can be away. */
    enum Away {
        REFUSING,
        TIMING_OUT,
        /** The gateway answers 503, which the listener does not take as proof that nothing happened. */
        UNAVAILABLE,
        SCHEMA_REGISTRY
    }

    static class Gateway {
        final List<String> charges = new CopyOnWriteArrayList<>();
        final AtomicInteger doubtfulCalls = new AtomicInteger();
        volatile Away away;

        void reach(Runnable ifItLands) throws Exception {
            Away now = away;
            if (now == Away.REFUSING) {
                throw new ConnectException();
            }
            if (now == Away.UNAVAILABLE) {
                throw new IllegalStateException("503");
            }
            if (now == Away.TIMING_OUT) {
                ifItLands.run();
                Thread.sleep(1000);
                throw new SocketTimeoutException();
            }
            Thread.sleep(100);
        }
    }

    static class Charges extends Listeners.Scripted {
        @Autowired
        Gateway gateway;

        @KafkaListener(topics = "${topic}", concurrency = "4")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        public void charge(String order) throws Exception {
            gateway.reach(() -> {
                if (gateway.doubtfulCalls.incrementAndGet() % 2 == 0) {
                    gateway.charges.add(order);
                }
            });
            gateway.charges.add(order);
            book(order);
        }

        Verdict ask(String order) throws Exception {
            gateway.reach(() -> {});
            if (!gateway.charges.contains(order)) {
                return Verdict.didNotHappen();
            }
            book(order);
            return Verdict.happened();
        }

        private void book(String order) {
            script.jdbc.update("INSERT INTO ledger (entry) VALUES (?)", order);
        }
    }

    public static class WithRegistry implements Deserializer<String> {
        @Override
        public String deserialize(String topic, byte[] data) {
            if (WITHOUT_REGISTRY.contains(topic)) {
                throw new SerializationException("Error retrieving the schema", new SocketTimeoutException());
            }
            return new String(data, UTF_8);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failed send shows as a missing order.
    Shop(int keys) {
        this.keys = keys;
        app.with("spring.kafka.consumer.value-deserializer", WithRegistry.class).start(Gateway.class, Charges.class);
        gateway = app.context.getBean(Gateway.class);
        IntStream.range(0, 8).forEach(i -> send());
        app.drained();
        traffic.scheduleAtFixedRate(this::send, 0, 50, TimeUnit.MILLISECONDS);
    }

    private void send() {
        int number = sent.getAndIncrement();
        ProducerRecord<byte[], byte[]> record = app.record("k" + number % keys, "" + number, "messageId", "" + number);
        app.topics.sendLater(
                new ProducerRecord<>(app.name, number % 4, record.key(), record.value(), record.headers()));
    }

    /** Returns how long after the end of the outage no case was open and the listener less than a second behind. */
    Duration catchUpAfter(Away away, Duration outage) throws InterruptedException {
        gateway.away = away;
        if (away == Away.SCHEMA_REGISTRY) {
            WITHOUT_REGISTRY.add(app.name);
        }
        Thread.sleep(outage.toMillis());
        gateway.away = null;
        WITHOUT_REGISTRY.remove(app.name);
        long back = System.nanoTime();
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .pollInterval(Duration.ofMillis(500))
                .atMost(outage.plusSeconds(45))
                .untilAsserted(() -> {
                    assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL"))
                            .as("open cases")
                            .isZero();
                    assertThat(sent.get() - app.db.number("SELECT COUNT(*) FROM ledger"))
                            .as("records behind")
                            .isLessThan(20);
                });
        return Duration.ofNanos(System.nanoTime() - back);
    }

    int doubtfulCalls() {
        return gateway.doubtfulCalls.get();
    }

    void assertEachOnceAndInOrder() throws InterruptedException {
        traffic.shutdown();
        assertThat(traffic.awaitTermination(1, TimeUnit.MINUTES)).isTrue();
        eventually(
                () -> assertThat(app.db.number("SELECT COUNT(*) FROM ledger")).isGreaterThanOrEqualTo(sent.get()));
        Map<Integer, List<Integer>> wanted =
                byKey(IntStream.range(0, sent.get()).boxed());
        assertThat(byKey(app.settled().stream().map(Integer::valueOf)))
                .as("the ledger")
                .isEqualTo(wanted);
        assertThat(byKey(gateway.charges.stream().map(Integer::valueOf)))
                .as("the charges")
                .isEqualTo(wanted);
    }

    private Map<Integer, List<Integer>> byKey(Stream<Integer> orders) {
        return orders.collect(Collectors.groupingBy(order -> order % keys));
    }

    @Override
    public void close() {
        traffic.shutdownNow();
        app.close();
    }
}
