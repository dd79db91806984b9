package io.github.kafkadedup.bench.faults;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.test.Conditions;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.DatabaseServer;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.ServerProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Assertions;
import org.springframework.dao.DataAccessException;
import org.springframework.util.Assert;

/** Feeds three consumer processes, breaks something after each helping, and lets everything heal at the end. */
final class Campaign {
    private static final int CONSUMERS = 3;
    // Sent five times a second during and after an outage.
    private static final int TRICKLE = 5;
    private static final List<Lane> CALLING = Lane.calling();
    private static final Duration CATCH_UP = Duration.ofSeconds(45);

    private final Stage stage;
    private final Sabotage sabotage;
    private final Random random;
    private final Ledgers db;
    private final @Nullable DatabaseServer ofTenants;
    private final CampaignGateway gateway;
    private final Traffic traffic;
    private final List<ServerProcess> consumers = new ArrayList<>();
    private final List<Fault> schedule;
    private final List<KafkaBroker> otherBrokers = new ArrayList<>();
    private final @Nullable Failovers failovers;
    private final double trickle;
    private double trickleDue;
    private int notCaughtUp;
    private long lastStall = System.nanoTime();

    Campaign(Stage stage, Sabotage sabotage, long seed, double load, List<Fault> schedule) throws IOException {
        this.schedule = schedule;
        this.trickle = TRICKLE * load;
        this.stage = stage;
        this.sabotage = sabotage;
        this.random = new Random(seed);
        this.traffic = new Traffic(stage.topics, random);
        this.failovers = schedule.contains(Fault.RESTORE) ? new Failovers(stage) : null;
        this.ofTenants = schedule.contains(Fault.STOP_TENANTS_SERVER) ? stage.newServer() : null;
        this.db = new Ledgers(Stream.concat(
                        Stream.of(failovers == null ? stage.database() : failovers.database()),
                        Stream.of(ofTenants, ofTenants)
                                .filter(Objects::nonNull)
                                .map(server -> stage.own(stage.kind.createOn(server.access()))))
                .toList());
        if (schedule.contains(Fault.LOSE_LEADER)) {
            // This puts the groups' offsets, which have one replica, on the broker that stays.
            stage.topics.committedOffsets("first");
            Stream.of(2, 3).forEach(number -> otherBrokers.add(stage.own(stage.broker.another(number))));
        }
        this.gateway = stage.own(new CampaignGateway(seed));
        db.all().forEach(each -> Schema.create(requireNonNull(each.jdbc().getDataSource())));
        for (Lane lane : Lane.values()) {
            db.all().forEach(each -> each.createTable(lane.id(), "id INT NOT NULL"));
            create(lane.id(), 2 * CONSUMERS);
            lane.events().ifPresent(topic -> create(topic, 2));
        }
        db.main().jdbc().execute("CREATE TABLE inbox (id VARCHAR(36) PRIMARY KEY)");
        if (sabotage == Sabotage.NO_STORED_BYTES) {
            db.main()
                    .jdbc()
                    .execute(
                            "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.record_value = NULL; RETURN NEW; END'");
            db.main()
                    .jdbc()
                    .execute(
                            "CREATE TRIGGER forget BEFORE INSERT ON dedup_case FOR EACH ROW EXECUTE FUNCTION forget()");
        }
    }

    private void create(String topic, int partitions) {
        NewTopic replicated = new NewTopic(topic, partitions, (short) (1 + otherBrokers.size()))
                .configs(Map.of("min.insync.replicas", otherBrokers.isEmpty() ? "1" : "2"));
        stage.topics
                .admin()
                .createTopics(List.of(replicated))
                .all()
                .toCompletionStage()
                .toCompletableFuture()
                .join();
        Conditions.eventually(() -> Assertions.assertDoesNotThrow(() -> stage.topics.endOffsets(topic)));
    }

    Checker.Findings run(int messages) throws IOException, InterruptedException, SQLException {
        long start = System.nanoTime();
        IntStream.range(0, CONSUMERS).forEach(number -> consumers.add(startConsumer(number)));
        int helpings = schedule.size() + 1;
        traffic.send(messages / helpings);
        awaitAtMost(Duration.ofSeconds(60), () -> lag() == 0);
        for (int i = 0; i < schedule.size(); i++) {
            traffic.send((int) ((long) messages * (i + 2) / helpings - (long) messages * (i + 1) / helpings));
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
                () -> lag() == 0
                        && db.sum("SELECT COUNT(*) FROM dedup_hooks") == 0
                        && db.sum("SELECT COUNT(*) FROM dedup_postponed") == 0
                        && hasReadLostRecords()
                        && openCases().isEmpty()
                        && db.sum("SELECT COUNT(*) FROM dedup_outbox") == 0);
        // An owner that is still stalled must get its chance to do harm.
        awaitAtMost(Duration.ofSeconds(30), () -> System.nanoTime() - lastStall > 2 * CampaignConsumer.STALL.toNanos());
        consumers.forEach(ServerProcess::kill);
        long losses = db.sum("SELECT COUNT(*) FROM dedup_scope_event WHERE action = 'loss'");
        long realLosses = Lane.values().length
                * schedule.stream()
                        .filter(fault -> fault == Fault.RESTORE || fault == Fault.FAILOVER_TO_LAGGING_STANDBY)
                        .count();
        Checker.Findings findings = new Checker(stage.topics, db)
                .check(gateway::log)
                .plus(new Checker.Findings(0, 0, 0, 0, notCaughtUp + Math.max(0, losses - realLosses)));
        System.out.printf(
                "%s, %s: %d messages in %d records, %d faults, %d s, %s%n  faults: %s%n  cases: %s%n  losses: %s%n  %s%n",
                stage.kind,
                sabotage == Sabotage.NONE ? "all guards" : sabotage,
                findings.messages(),
                traffic.records(),
                schedule.size(),
                seconds(start),
                converged ? "converged" : "DID NOT CONVERGE",
                schedule.stream().collect(Collectors.groupingBy(fault -> fault, TreeMap::new, Collectors.counting())),
                db.query(
                        "SELECT action, COUNT(*) FROM dedup_case_event GROUP BY action ORDER BY action",
                        (row, n) -> row.getLong(2) + " " + row.getString(1)),
                losses,
                findings);
        return converged || sabotage != Sabotage.NONE ? findings : findings.plus(new Checker.Findings(0, 0, 0, 0, 1));
    }

    /** Counts them by scope and reason. Poison and hooks that were cut off stay in their cases, which the checker looks for on the compensation topic. */
    private List<String> openCases() {
        return db.query("""
        SELECT scope, reason, COUNT(*) FROM dedup_case
        WHERE closed_ms IS NULL AND (publish_ms IS NOT NULL
                    OR NOT (COALESCE(message_id, '') LIKE 'poison%' OR (scope = 'hooked' AND reason = 'UNKNOWN')))
        GROUP BY scope, reason""", (row, n) -> row.getLong(3) + " " + row.getString(2) + " in " + row.getString(1));
    }

    /** Right after a restore nothing lags either. */
    private boolean hasReadLostRecords() {
        Checker checker = new Checker(stage.topics, db);
        return failovers == null
                || Stream.of(Lane.values()).allMatch(lane -> checker.hasBooked(lane, traffic.messages(lane)));
    }

    /** Lets the consumers handle some records and commit them, and leaves more under way. */
    private void workAWhile() throws InterruptedException {
        traffic.send((int) (200 * trickle));
        awaitAtMost(Duration.ofSeconds(30), () -> lag() == 0);
        traffic.send((int) (200 * trickle));
        Thread.sleep(random.nextInt(300));
    }

    private static long seconds(long since) {
        return Duration.ofNanos(System.nanoTime() - since).toSeconds();
    }

    private ServerProcess startConsumer(int number) {
        Map<String, Object> settings = new HashMap<>(db.main().springProperties());
        if (ofTenants != null) {
            settings.put("tenant", "#key");
            settings.put(
                    "databases",
                    db.all().stream().skip(1).map(TestDatabase::url).collect(Collectors.joining(" ")));
        }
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
        // One process keeps the plain JDBC transaction manager, so that both kinds are under fire.
        settings.put("jpa", number > 0);
        if (sabotage == Sabotage.NO_OUTBOX) {
            Stream.of(Lane.values()).forEach(lane -> settings.put("dedup.scopes." + lane.id() + ".outbox", false));
        }
        if (sabotage == Sabotage.NO_RETRIES) {
            settings.put("dedup.retry.for", "0s");
        }
        return stage.own(ServerProcess.java(
                CampaignConsumer.class,
                List.of("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
                settings.entrySet().stream().map(Object::toString).toList(),
                stage.file(number + ".log")));
    }

    /** Traffic goes on during the outage and after it. The charges have to catch up with it, with nobody's help. */
    private void outage(Fault fault) throws InterruptedException {
        // Otherwise the time to catch up would include that for an earlier fault's records, which no offset shows.
        awaitAtMost(Duration.ofMinutes(2), () -> db.sum("SELECT COUNT(*) FROM dedup_postponed") == 0);
        Duration length = Duration.ofMillis(3000 + random.nextInt(5000));
        gateway.beReliable(true);
        gateway.suffer(fault);
        awaitAtMost(length, () -> {
            trickle();
            return false;
        });
        gateway.suffer(null);
        Checker checker = new Checker(stage.topics, db);
        // All but the last second's.
        Predicate<Lane> isBehind =
                lane -> !checker.hasBooked(lane, traffic.messages(lane) - (int) Math.ceil(6 * trickle));
        BooleanSupplier caughtUp = () -> {
            trickle();
            return CALLING.stream().noneMatch(isBehind);
        };
        long ended = System.nanoTime();
        Duration allowed = length.plus(CATCH_UP);
        if (awaitAtMost(allowed, caughtUp)) {
            System.out.printf("      caught up in %d of %d s%n", seconds(ended), allowed.toSeconds());
        } else {
            System.out.printf(
                    "      NOT CAUGHT UP in %d s: %s%n      open cases: %s%n",
                    allowed.toSeconds(), CALLING.stream().filter(isBehind).toList(), openCases());
            notCaughtUp++;
        }
        gateway.beReliable(false);
    }

    private void trickle() {
        trickleDue += trickle;
        traffic.sendCalls((int) trickleDue);
        trickleDue %= 1;
    }

    private void inflict(Fault fault) throws IOException, InterruptedException, SQLException {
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
            case GATEWAY_REFUSES, GATEWAY_SILENT -> outage(fault);
            case RESTORE ->
                requireNonNull(failovers)
                        .restore(
                                db.main(),
                                this::workAWhile,
                                sabotage == Sabotage.NO_DETECTION
                                        ? "UPDATE dedup_timeline SET purged_ms = " + Long.MAX_VALUE
                                        : null);
            case FAILOVER_TO_SYNCHRONOUS_STANDBY -> requireNonNull(failovers).failOver(true, this::workAWhile);
            case FAILOVER_TO_LAGGING_STANDBY -> requireNonNull(failovers).failOver(false, this::workAWhile);
            case LOSE_LEADER -> {
                KafkaBroker lost = otherBrokers.get(random.nextInt(otherBrokers.size()));
                lost.crash();
                traffic.send((int) (200 * trickle));
                lost.restart();
            }
            case STOP_MAIN_SERVER -> stop(stage.server);
            case STOP_TENANTS_SERVER -> stop(requireNonNull(ofTenants));
            case POISON -> traffic.sendPoison();
            case STALL_OWNER, REBALANCE, REWIND, CUT_AROUND_COMMIT -> {
                Path order = Files.writeString(stage.file(victim + "-" + fault), "");
                Assert.state(
                        awaitAtMost(Duration.ofSeconds(60), () -> !Files.exists(order)),
                        "Consumer " + victim + " does not answer");
            }
        }
    }

    /** Each consumer gets a helping of calls, is told to stop in the middle of them, and is back before the next stops. */
    private void restartInTurn() throws InterruptedException {
        for (ServerProcess consumer : consumers) {
            traffic.sendCalls(200);
            consumer.stop();
            consumer.restart();
            awaitAtMost(
                    Duration.ofSeconds(60),
                    () -> CALLING.stream().allMatch(lane -> stage.topics.members(lane.id()) == CONSUMERS));
        }
    }

    /** Restarts under load with no other fault, which must not open a single case. Tells whether it has not. */
    boolean runRollingRestart(int rounds) throws InterruptedException {
        gateway.beReliable(true);
        gateway.takeTime(Duration.ofMillis(20));
        IntStream.range(0, CONSUMERS).forEach(number -> consumers.add(startConsumer(number)));
        traffic.send(10_000);
        awaitAtMost(Duration.ofSeconds(60), () -> lag() == 0);
        for (int round = 0; round < rounds; round++) {
            traffic.send(30_000);
            restartInTurn();
        }
        boolean converged = awaitAtMost(
                Duration.ofMinutes(5), () -> lag() == 0 && db.sum("SELECT COUNT(*) FROM dedup_outbox") == 0);
        consumers.forEach(ServerProcess::kill);
        Checker.Findings findings = new Checker(stage.topics, db).check(gateway::log);
        long cases = db.sum("SELECT COUNT(*) FROM dedup_case");
        System.out.printf(
                "%s: %d messages, %d restarts, %d cases%n  %s%n",
                stage.kind, findings.messages(), rounds * CONSUMERS, cases, findings);
        return converged && cases == 0 && findings.isClean();
    }

    private void stop(DatabaseServer server) throws IOException, InterruptedException {
        server.crash();
        traffic.send((int) (400 * trickle));
        Thread.sleep(6000);
        if (!server.equals(stage.server)) {
            System.out.printf(
                    "      %d records are postponed%n", db.main().number("SELECT COUNT(*) FROM dedup_postponed"));
        }
        server.restart();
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
