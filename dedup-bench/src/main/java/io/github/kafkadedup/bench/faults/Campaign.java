package io.github.kafkadedup.bench.faults;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.ServerProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.dao.DataAccessException;
import org.springframework.util.Assert;

/** Feeds three consumer processes, breaks something after each helping, and lets everything heal at the end. */
final class Campaign {
    private static final int CONSUMERS = 3;
    // Few enough that every doubt has records held behind it.
    private static final int CUSTOMERS = 300;

    private final Stage stage;
    private final Sabotage sabotage;
    private final Random random;
    private final TestDatabase db;
    private final CampaignGateway gateway;
    private final List<ServerProcess> consumers = new ArrayList<>();
    private final Map<Lane, Integer> sent = new EnumMap<>(Lane.class);
    private long records;
    private long lastStall = System.nanoTime();

    Campaign(Stage stage, Sabotage sabotage, long seed) throws IOException {
        this.stage = stage;
        this.sabotage = sabotage;
        this.random = new Random(seed);
        this.db = stage.database();
        this.gateway = stage.own(new CampaignGateway(seed));
        Schema.create(requireNonNull(db.jdbc().getDataSource()));
        for (Lane lane : Lane.values()) {
            db.createTable(lane.id(), "id INT NOT NULL");
            stage.topics.create(lane.id(), 2 * CONSUMERS);
        }
        db.jdbc().execute("CREATE TABLE inbox (id VARCHAR(36) PRIMARY KEY)");
        if (sabotage == Sabotage.NO_STORED_BYTES) {
            db.jdbc()
                    .execute(
                            "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.record_value = NULL; RETURN NEW; END'");
            db.jdbc()
                    .execute(
                            "CREATE TRIGGER forget BEFORE INSERT ON dedup_case FOR EACH ROW EXECUTE FUNCTION forget()");
        }
    }

    Checker.Findings run(int messages, List<Fault> schedule) throws IOException, InterruptedException {
        long start = System.nanoTime();
        IntStream.range(0, CONSUMERS).forEach(number -> consumers.add(startConsumer(number)));
        int helpings = schedule.size() + 1;
        send(messages / helpings);
        awaitAtMost(Duration.ofSeconds(60), () -> lag() == 0);
        for (int i = 0; i < schedule.size(); i++) {
            send((int) ((long) messages * (i + 2) / helpings - (long) messages * (i + 1) / helpings));
            Thread.sleep(random.nextInt(300));
            System.out.printf(
                    "%4d s  fault %d of %d: %s, with %d records to go%n",
                    seconds(start), i + 1, schedule.size(), schedule.get(i), lag());
            inflict(schedule.get(i));
            // The next fault comes while there is still work and recovery under way, but not before any progress.
            awaitAtMost(Duration.ofSeconds(10), () -> lag() < 2L * messages / helpings);
        }
        boolean converged = awaitAtMost(
                Duration.ofSeconds(sabotage == Sabotage.NONE ? 300 : 45),
                () -> lag() == 0 && db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL") == 0);
        // An owner that is still stalled must get its chance to do harm.
        awaitAtMost(Duration.ofSeconds(30), () -> System.nanoTime() - lastStall > 2 * CampaignConsumer.STALL.toNanos());
        consumers.forEach(ServerProcess::kill);
        Checker.Findings findings = new Checker(stage.topics, db).check(gateway.log());
        System.out.printf(
                "%s, %s: %d messages in %d records, %d faults, %d s, %s%n  faults: %s%n  cases: %s%n  %s%n",
                stage.kind,
                sabotage == Sabotage.NONE ? "all guards" : sabotage,
                findings.messages(),
                records,
                schedule.size(),
                seconds(start),
                converged ? "converged" : "DID NOT CONVERGE",
                schedule.stream().collect(Collectors.groupingBy(fault -> fault, TreeMap::new, Collectors.counting())),
                db.jdbc()
                        .query(
                                "SELECT action, COUNT(*) FROM dedup_case_event GROUP BY action ORDER BY action",
                                (row, n) -> row.getLong(2) + " " + row.getString(1)),
                findings);
        return converged || sabotage != Sabotage.NONE ? findings : findings.plus(new Checker.Findings(0, 0, 0, 0, 1));
    }

    private static long seconds(long since) {
        return Duration.ofNanos(System.nanoTime() - since).toSeconds();
    }

    private ServerProcess startConsumer(int number) {
        Map<String, Object> settings = new HashMap<>(db.springProperties());
        settings.putAll(Map.of(
                "sabotage",
                sabotage,
                "gateway",
                gateway.url(),
                "orders",
                stage.file(number + "-"),
                "redis",
                stage.redis.address().getPort(),
                "spring.kafka.bootstrap-servers",
                stage.broker.bootstrapServers(),
                "spring.kafka.consumer.heartbeat-interval",
                "500ms",
                "spring.kafka.consumer.properties[session.timeout.ms]",
                3000,
                "dedup.lease",
                CampaignConsumer.LEASE,
                "dedup.reconcile-after",
                CampaignConsumer.RECONCILE_AFTER,
                "dedup.retry.back-off",
                "100ms"));
        return stage.own(ServerProcess.java(
                CampaignConsumer.class,
                List.of("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
                settings.entrySet().stream().map(Object::toString).toList(),
                stage.file(number + ".log")));
    }

    /** Sends new messages on each lane, and after one in ten a re-send of an earlier one. */
    private void send(int messages) {
        List<ProducerRecord<byte[], byte[]>> helping = new ArrayList<>();
        for (int i = 0; i < messages; i++) {
            Lane lane = lane(random.nextInt(100));
            int id = sent.merge(lane, 1, Integer::sum) - 1;
            helping.add(Order.record(lane.id(), id, CUSTOMERS));
            if (random.nextInt(10) == 0) {
                helping.add(Order.record(lane.id(), Math.max(0, id - random.nextInt(500)), CUSTOMERS));
            }
        }
        stage.topics.send(helping);
        records += helping.size();
    }

    private static Lane lane(int percentile) {
        int below = 0;
        for (Lane lane : Lane.values()) {
            below += lane.percent;
            if (percentile < below) {
                return lane;
            }
        }
        throw new IllegalStateException("The lanes' shares do not add up to 100");
    }

    private void inflict(Fault fault) throws IOException, InterruptedException {
        int victim = random.nextInt(CONSUMERS);
        lastStall = fault == Fault.STALL_OWNER ? System.nanoTime() : lastStall;
        switch (fault) {
            case KILL_CONSUMER -> consumers.get(victim).restart();
            // Often past the session and the lease, never past the lease and reconcile-after together: that is the
            // promise's limit.
            case FREEZE_CONSUMER -> freeze(consumers.get(victim), 1000 + random.nextInt(5000));
            case FREEZE_REDIS -> freeze(stage.redis.process(), 500 + random.nextInt(2000));
            case FLUSH_REDIS -> stage.redis.flush();
            case CRASH_DATABASE -> stage.crashDatabase();
            case CRASH_BROKER -> stage.broker.restart();
            case STALL_OWNER, REBALANCE, REWIND, CUT_AROUND_COMMIT -> {
                Path order = Files.writeString(stage.file(victim + "-" + fault), "");
                Assert.state(
                        awaitAtMost(Duration.ofSeconds(60), () -> !Files.exists(order)),
                        "Consumer " + victim + " does not answer");
            }
        }
    }

    private static void freeze(ServerProcess process, int millis) throws InterruptedException {
        process.freeze();
        Thread.sleep(millis);
        process.thaw();
    }

    private long lag() {
        return Stream.of(Lane.values())
                .mapToLong(lane -> stage.topics.lag(lane.id(), lane.id()))
                .sum();
    }

    /** Restarts any consumer that has ended meanwhile, as a supervisor would. */
    private boolean awaitAtMost(Duration time, BooleanSupplier condition) throws InterruptedException {
        for (long end = System.nanoTime() + time.toNanos(); System.nanoTime() - end < 0; Thread.sleep(200)) {
            consumers.stream().filter(consumer -> !consumer.isAlive()).forEach(ServerProcess::restart);
            try {
                if (condition.getAsBoolean()) {
                    return true;
                }
            } catch (DataAccessException connectionFromBeforeACrash) {
                // The pool replaces it.
            }
        }
        return false;
    }
}
