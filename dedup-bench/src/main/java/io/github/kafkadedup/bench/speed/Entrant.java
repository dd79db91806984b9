package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.bench.speed.Stopwatch.Mark;
import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Service;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.bench.stage.WarmUp;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.Assert;

/** One contender's running application, and what has been measured of it. */
final class Entrant implements AutoCloseable {
    private static final int SLOW_RECORDS = 500;
    private static final int STALL = 8;
    private static final long SLOW_INTERVAL = Duration.ofMillis(10).toNanos();

    final Contender contender;
    final TestDatabase db;
    final Samples fresh = new Samples();
    final Samples copies = new Samples();
    String costs = "";
    long bytesPerRow;
    double p99Millis;

    private final Stage stage;
    private final Gauges.Kind gauged;
    final Gauges gauges;
    private final AnnotationConfigApplicationContext context;
    private final MessageListenerContainer container;

    Entrant(Contender contender, Stage stage, Gauges.Kind gauged) {
        this(contender, stage, stage.database(), gauged, Map.of());
    }

    Entrant(Contender contender, Stage stage, TestDatabase db, Gauges.Kind gauged, Map<String, Object> settings) {
        this.contender = contender;
        this.stage = stage;
        this.db = db;
        this.gauged = gauged;
        gauges = new Gauges(gauged, stage, db);
        Ledger.createTable(db);
        boolean postgres = stage.kind == DatabaseKind.POSTGRESQL;
        Map<String, Object> all = new HashMap<>(settings);
        all.put("postgres", postgres);
        all.put("spring.kafka.bootstrap-servers", stage.broker.bootstrapServers());
        all.put("spring.kafka.consumer.group-id", "replaced for each run");
        all.put("spring.kafka.consumer.properties[interceptor.classes]", Stopwatch.class.getName());
        context = Service.start(all, gauges.dataSource, gauges.redisPort, contender.listener);
        context.getBean(Ledger.class).prepare();
        container = Service.containers(context).iterator().next();
    }

    void warmUp(Track track) {
        WarmUp.repeat(contender.title, () -> {
            empty();
            run(track);
        });
        gauges.slowDown();
    }

    /** Runs the track from empty tables, and notes the rates of its new records and of its re-sends. */
    void race(Track track) {
        Track.Rates rates = rates(track);
        fresh.add(rates.fresh());
        copies.add(rates.copies());
    }

    Track.Rates rates(Track track) {
        empty();
        List<Mark> marks = run(track);
        Mark start = marks.get(0);
        Mark lastNew = lastNew(marks, track);
        Mark firstCopy = marks.stream()
                .filter(mark -> mark.offset() >= track.orders)
                .findFirst()
                .orElseThrow();
        Mark end = marks.get(marks.size() - 1);

        costs = gauges.describe(start, lastNew)
                + (gauged == Gauges.Kind.DELAY ? "; " + gauges.describe(firstCopy, end) : "");
        return new Track.Rates(rate(start, lastNew), rate(firstCopy, end));
    }

    /** Runs a track without emptying the inbox, and returns the rate of its new records. */
    double runOnTop(Track track) {
        db.jdbc().execute("TRUNCATE TABLE ledger");
        List<Mark> marks = run(track);
        return rate(marks.get(0), lastNew(marks, track));
    }

    private static Mark lastNew(List<Mark> marks, Track track) {
        return marks.stream()
                .filter(mark -> mark.offset() <= track.orders)
                .reduce((earlier, later) -> later)
                .orElseThrow();
    }

    private static double rate(Mark from, Mark to) {
        return (to.offset() - from.offset()) * 1e9 / (to.nanos() - from.nanos());
    }

    private void empty() {
        if ("dedup_inbox".equals(contender.table)) {
            beginEpoch(db);
        }
        Stream.of("ledger", contender.table)
                .filter(Objects::nonNull)
                .forEach(table -> db.jdbc().execute("TRUNCATE TABLE " + table));
        stage.redis.flush();
    }

    /** As a reset does, or the library would take emptied tables for restored ones. */
    static void beginEpoch(TestDatabase db) {
        db.jdbc().update("UPDATE dedup_timeline SET epoch = epoch + 1");
        db.jdbc().update("DELETE FROM dedup_progress");
    }

    /** A fast run with the wrong effects is no result. */
    private List<Mark> run(Track track) {
        start(track.topic);
        List<Mark> marks = finish(track.records);
        long expected = contender == Contender.UNPROTECTED ? track.records : track.orders;
        long rows = db.number("SELECT COUNT(*) FROM ledger");
        Assert.state(
                rows == expected && db.number("SELECT COUNT(DISTINCT id) FROM ledger") == track.orders,
                contender.title + " had " + rows + " effects instead of " + expected);
        return marks;
    }

    private void start(String topic) {
        start(topic, UUID.randomUUID().toString());
    }

    void start(String topic, String group) {
        Stopwatch.MARKS.clear();
        Stopwatch.marker = offset -> new Mark(offset, System.nanoTime(), gauges.read());
        new DirectFieldAccessor(container.getContainerProperties()).setPropertyValue("topics", new String[] {topic});
        container.getContainerProperties().setGroupId(group);
        container.start();
    }

    private List<Mark> finish(int records) {
        eventually(() -> Assertions.assertEquals(
                records,
                List.copyOf(Stopwatch.MARKS).stream()
                        .mapToLong(Mark::offset)
                        .max()
                        .orElse(0)));
        container.stop();
        return List.copyOf(Stopwatch.MARKS);
    }

    int partitions() {
        return requireNonNullElse(container.getAssignedPartitions(), List.of()).size();
    }

    void stop() {
        container.stop();
    }

    /** Listens to an empty topic, so that the case worker runs. */
    void idle(Stage on) {
        start(on.newTopic());
    }

    void measureSize() {
        String table = contender.table;
        if (table != null) {
            boolean postgres = stage.kind == DatabaseKind.POSTGRESQL;
            db.jdbc().execute((postgres ? "ANALYZE " : "ANALYZE TABLE ") + table);
            bytesPerRow = db.number(
                            postgres
                                    ? "SELECT pg_total_relation_size(CAST(? AS regclass))"
                                    : "SELECT data_length + index_length FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                            table)
                    / db.number("SELECT COUNT(*) FROM " + table);
        }
    }

    /** Sends 100 records a second, and times each from its sending to the commit of its offset. */
    void measureLatency(Stage on) {
        empty();
        // The contenders share a heap, and a full collection of it would be charged to the one whose turn it is.
        ManagementFactory.getMemoryMXBean().gc();
        String topic = on.newTopic();
        start(topic);
        on.topics.send(Order.record(topic, SLOW_RECORDS, 5000));
        eventually(() -> Assertions.assertTrue(Stopwatch.MARKS.size() > 1));
        long[] sent = new long[SLOW_RECORDS];
        for (int i = 0; i < SLOW_RECORDS; i++) {
            sent[i] = System.nanoTime();
            on.topics.send(Order.record(topic, i, 5000));
            LockSupport.parkNanos(sent[i] + SLOW_INTERVAL - System.nanoTime());
            if (i - Stopwatch.MARKS.get(Stopwatch.MARKS.size() - 1).offset() == STALL) {
                reportStall();
            }
        }
        List<Mark> marks = finish(SLOW_RECORDS + 1);
        Samples millis = new Samples();
        for (int i = 0; i < SLOW_RECORDS; i++) {
            long next = i + 2L;
            millis.add((marks.stream()
                                    .filter(mark -> mark.offset() >= next)
                                    .findFirst()
                                    .orElseThrow()
                                    .nanos()
                            - sent[i])
                    / 1e6);
        }
        p99Millis = millis.percentile(99);
    }

    /** One stall decides a p99, so the run says what the consumer was waiting for. */
    private void reportStall() {
        System.err.println(contender.title + " stalls in "
                + Stream.of(Stopwatch.consumer.getStackTrace())
                        .filter(frame -> !frame.getClassName().matches("(java|jdk|sun)\\..*"))
                        .limit(12)
                        .map(frame -> frame.getFileName() + ":" + frame.getMethodName())
                        .toList());
    }

    @Override
    public void close() {
        context.close();
    }
}
