package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.kafka.OutboxProducer;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Assertions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import tools.jackson.databind.json.JsonMapper;

@Command(
        name = "sends",
        description = "Measures the outbox: what it costs a listener, its delay, and how fast it drains.")
public final class SendsBench implements Callable<Integer> {
    private static final int BACKLOG = 200_000;
    private static final int BACKLOG_BYTES = 30 << 20;

    @Option(names = "--database", description = "postgresql or mariadb.")
    private DatabaseKind kind = DatabaseKind.POSTGRESQL;

    @Option(names = "--rounds")
    private int rounds = 5;

    /** When the broker appended each order's first event, in milliseconds, and how many copies it got. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Arrivals(long[] times, long copies) {
        long last() {
            return LongStream.of(times).max().orElseThrow();
        }
    }

    @Override
    public Integer call() throws Exception {
        try (Stage stage = new Stage(kind)) {
            System.out.println(
                    "| listener | with the outbox, a second | with it off | share |\n| --- | ---: | ---: | ---: |");
            compareRates(stage, Contender.SENDING, 10_000);
            compareRates(stage, Contender.GROUP_SENDING, 30_000);
            System.out.println(
                    "\n| records a second, over three instances | p50 ms | p99 ms | copies |\n| ---: | ---: | ---: | ---: |");
            measureDelay(stage);
            System.out.println("\n| backlog | sends a second | MB a second |\n| --- | ---: | ---: |");
            for (int[] shape : new int[][] {{5000, 150}, {1, 150}, {5000, 10_000}, {5000, 900_000}}) {
                measureDrain(stage, shape[0], shape[1]);
            }
        }
        return 0;
    }

    private static String eventTopic(Stage stage) {
        String topic = "events-" + UUID.randomUUID();
        stage.topics.create(topic, 3, Map.of("message.timestamp.type", "LogAppendTime"));
        Announcing.topic = topic;
        return topic;
    }

    private static Arrivals arrivals(Stage stage, String topic, int orders) {
        eventually(() -> Assertions.assertTrue(stage.topics.endOffsets(topic).values().stream()
                        .mapToLong(end -> end)
                        .sum()
                >= orders));
        long[] times = new long[orders];
        AtomicLong copies = new AtomicLong();
        eventually(() -> {
            Arrays.fill(times, 0);
            copies.set(-orders);
            stage.topics.read(topic, record -> {
                int id = (int)
                        new Order.Reader().deserialize(topic, record.value()).id();
                times[id] = times[id] == 0 ? record.timestamp() : times[id];
                copies.incrementAndGet();
            });
            Assertions.assertTrue(LongStream.of(times).allMatch(time -> time > 0), "an event is missing");
        });
        stage.topics.delete(topic);
        return new Arrivals(times, copies.get());
    }

    /** A run lasts from its first poll until the broker has its last event and its last offset. */
    private void compareRates(Stage stage, Contender contender, int orders) {
        List<Entrant> entrants = Stream.of(true, false)
                .map(on -> new Entrant(
                        contender,
                        stage,
                        stage.database(),
                        Gauges.Kind.NONE,
                        Map.of("dedup.scopes.sending.outbox", on)))
                .toList();
        for (int round = -2; round < rounds; round++) {
            Track track = new Track(stage, orders, 0);
            for (Entrant entrant : entrants) {
                String events = eventTopic(stage);
                double consumed = entrant.runOnTop(track);
                long began = System.currentTimeMillis()
                        - (System.nanoTime() - Stopwatch.MARKS.get(0).nanos()) / 1_000_000;
                double delivered =
                        orders * 1000.0 / (arrivals(stage, events, orders).last() - began);
                if (round >= 0) {
                    entrant.fresh.add(Math.min(consumed, delivered));
                }
            }
        }
        Samples on = entrants.get(0).fresh;
        Samples off = entrants.get(1).fresh;
        System.out.printf(
                Locale.ROOT, "| %s | %s | %s | %.2f |%n", contender.title, on, off, on.median() / off.median());
        entrants.forEach(Entrant::close);
    }

    /** Orders go round the partitions, so each instance sends events of every key. */
    private static void measureDelay(Stage stage) {
        TestDatabase db = stage.database();
        List<Entrant> instances = Stream.generate(
                        () -> new Entrant(Contender.SENDING, stage, db, Gauges.Kind.NONE, Map.of()))
                .limit(3)
                .toList();
        for (int perSecond : new int[] {-100, 100, 2000}) {
            int orders = Math.abs(perSecond) * (perSecond < 0 ? 1 : 15);
            String topic = "orders-" + UUID.randomUUID();
            stage.topics.create(topic, 3);
            String events = eventTopic(stage);
            long[] committed = new long[orders];
            Announcing.atCommit = id -> committed[(int) id] = System.currentTimeMillis();
            instances.forEach(instance -> instance.start(topic, topic));
            eventually(
                    () -> Assertions.assertTrue(instances.stream().allMatch(instance -> instance.partitions() == 1)));
            long start = System.nanoTime();
            for (int i = 0; i < orders; i++) {
                ProducerRecord<byte[], byte[]> order = Order.record(topic, i, 500);
                stage.topics.sendLater(new ProducerRecord<>(topic, i % 3, order.key(), order.value(), order.headers()));
                LockSupport.parkNanos(start + (i + 1) * 1_000_000_000L / Math.abs(perSecond) - System.nanoTime());
            }
            Arrivals arrivals = arrivals(stage, events, orders);
            instances.forEach(Entrant::stop);
            long[] delays = IntStream.range(0, orders)
                    .mapToLong(i -> arrivals.times[i] - committed[i])
                    .sorted()
                    .toArray();
            if (perSecond > 0) {
                System.out.printf(
                        Locale.ROOT,
                        "| %,d | %d | %d | %d |%n",
                        perSecond,
                        delays[orders / 2],
                        delays[orders * 99 / 100],
                        arrivals.copies);
            }
        }
        Announcing.atCommit = null;
        instances.forEach(Entrant::close);
    }

    /** One instance stores a backlog and cannot deliver it. Another then finds it, as after a crash. */
    private static void measureDrain(Stage stage, int keys, int bytes) throws Exception {
        int count = bytes < 1000 ? BACKLOG : Math.max(200, 5 * BACKLOG_BYTES / bytes);
        TestDatabase db = stage.database();
        String topic = eventTopic(stage);
        FaultyDataSource withoutRelay = new FaultyDataSource(db.pool(pool -> {}));
        Schema.create(withoutRelay);
        withoutRelay.intercept(call -> {
            if (call.reads("dedup_outbox")) {
                throw new SQLException("This instance relays nothing");
            }
            return call.proceed();
        });
        int together = Math.max(1, Math.min(1000, (4 << 20) / bytes));
        try (Deduplicator dying = Deduplicator.builder(withoutRelay).build();
                Producer<String, String> producer = producer(stage, dying)) {
            Scope scope = dying.scope("backlog", TRANSACTIONAL).open();
            for (int from = 0; from < count; from += together) {
                int first = from;
                scope.key(from).run(() -> {
                    for (int id = first; id < Math.min(count, first + together); id++) {
                        Order order = new Order(id, "", 0, "", "", "", noise(bytes - 90));
                        producer.send(new ProducerRecord<>(
                                        topic,
                                        "customer-" + id % keys,
                                        JsonMapper.shared().writeValueAsString(order)))
                                .get();
                    }
                });
            }
        }
        db.jdbc().update("UPDATE dedup_relay SET due_ms = 0");
        // Until the last of them is overdue.
        Thread.sleep(2000);
        long start = System.currentTimeMillis();
        try (Deduplicator survivor = Deduplicator.builder(db.pool(pool -> {})).build();
                Producer<String, String> unused = producer(stage, survivor)) {
            survivor.scope("backlog", TRANSACTIONAL).open();
            double rate = count * 1000.0 / (arrivals(stage, topic, count).last() - start);
            System.out.printf(
                    Locale.ROOT,
                    "| %,d of %,d bytes, %,d key(s) | %,.0f | %.0f |%n",
                    count,
                    bytes,
                    keys,
                    rate,
                    rate * bytes / 1e6);
        }
    }

    /** Text that a database cannot compress to nothing. */
    private static String noise(int length) {
        byte[] random = new byte[length * 3 / 4];
        ThreadLocalRandom.current().nextBytes(random);
        return Base64.getEncoder().encodeToString(random);
    }

    private static Producer<String, String> producer(Stage stage, Deduplicator deduplicator) {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers",
                stage.broker.bootstrapServers(),
                "key.serializer",
                StringSerializer.class,
                "value.serializer",
                StringSerializer.class);
        return OutboxProducer.around(new KafkaProducer<>(settings), settings, "events", deduplicator);
    }
}
