package io.github.kafkadedup.demo;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import io.github.kafkadedup.kafka.DedupKafkaAutoConfiguration;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import io.github.kafkadedup.web.DedupWebAutoConfiguration;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.util.Assert;
import tools.jackson.databind.json.JsonMapper;

/** One run of the service, as a process of its own, with a fresh database, topic and gateway. */
final class DemoRun implements AutoCloseable {
    private static final int ORDERS = 3000;
    private static final int REFUSED = 700;
    private static final int KILLED = 1500;
    private static final int DOUBTFUL = ORDERS + 1;

    private static final Map<String, String> TOPICS_OF_GROUPS =
            new TreeMap<>(Map.of("fulfil", "orders", "points", "order-paid"));

    private final boolean guarded;
    private final Workspace workspace = new Workspace("demo");
    private final String token = UUID.randomUUID().toString();
    private final InetSocketAddress address = Loopback.freeAddress();
    private final String url = "http://127.0.0.1:" + address.getPort();
    private final InetSocketAddress gatewayAddress = Loopback.freeAddress();
    private final StandInGateway gateway = workspace.own(new StandInGateway(gatewayAddress, url, token));
    private final TestDatabase db;
    private final Topics topics;
    private ServerProcess service;
    private int records;

    record Tally(String name, boolean guarded, long wanted, long happened, long repeated, long lost) {}

    DemoRun(boolean guarded) throws IOException {
        this.guarded = guarded;
        System.out.println(guarded ? "\nWith @Deduplicated" : "Without the annotations");
        db = workspace.own(DatabaseKind.POSTGRESQL.create());
        topics = workspace.own(new Topics(Servers.kafka()));
    }

    private static void say(String step) {
        System.out.println("  " + step);
    }

    private static boolean isDeclined(int order) {
        return order % 100 == 59;
    }

    private static String reference(int order) {
        return "acme-" + order;
    }

    private static ProducerRecord<byte[], byte[]> order(int number, long extraCents) {
        Order order = new Order(
                "acme",
                String.valueOf(number),
                "customer-" + number % 1000,
                500 + number + extraCents,
                Instant.now().toString());
        return Topics.record(
                "orders", order.customer(), JsonMapper.shared().writeValueAsString(order), "messageId", "m-" + number);
    }

    void makeTrouble() {
        sendOrders();
        start();
        awaitWithProgress(() -> gateway.chargesOf(reference(KILLED)) > 0);
        service.kill();
        say("kill -9, while the gateway has charged order " + KILLED + " and not yet answered; starting again");
        service.restart();
        awaitConsumed();
        say("rewinding both consumer groups to the start of their topics");
        service.kill();
        TOPICS_OF_GROUPS.forEach(topics::rewind);
        service.restart();
        awaitConsumed();
        gateway.mend(reference(REFUSED));
        if (guarded) {
            leaveACaseOfEachReason();
        }
    }

    private void leaveACaseOfEachReason() {
        say("sending one order that the gateway loses track of, and one without an id");
        gateway.arrange(reference(DOUBTFUL), StandInGateway.Mishap.LOSE_TRACK);
        topics.send(order(DOUBTFUL, 0));
        topics.send(Topics.record(
                "orders",
                "customer-0",
                "{\"shop\": \"acme\", \"orderId\": \"\", \"customer\": \"customer-0\", \"cents\": 900}"));
        awaitWithProgress(() -> db.number("SELECT COUNT(DISTINCT reason) FROM dedup_case WHERE closed_ms IS NULL")
                        == Reason.values().length
                && db.number("SELECT COUNT(*) FROM dedup_case WHERE step = 'charge' AND closed_ms IS NULL") == 1);
    }

    private void sendOrders() {
        for (String topic : TOPICS_OF_GROUPS.values()) {
            if (topics.exists(topic)) {
                topics.delete(topic);
                eventually(() -> assertThat(topics.exists(topic)).isFalse());
            }
            topics.create(topic, 3);
        }
        List<ProducerRecord<byte[], byte[]>> all = new ArrayList<>();
        for (int number = 1; number <= ORDERS; number++) {
            all.add(order(number, 0));
            if (number % 10 == 3) {
                all.add(order(number, 0));
            }
            if (number % 500 == 42) {
                all.add(order(number, 10_000));
            }
            if (isDeclined(number)) {
                gateway.arrange(reference(number), StandInGateway.Mishap.DECLINE);
            }
            if (number % 500 == 88) {
                gateway.arrange(reference(number), StandInGateway.Mishap.LOSE_MAIL_REPLY);
            }
            if (number % 500 == 77) {
                gateway.arrange(
                        reference(number),
                        number % 1000 == 77 ? StandInGateway.Mishap.LOSE_REPLY : StandInGateway.Mishap.LOSE_REQUEST);
            }
        }
        gateway.arrange(reference(REFUSED), StandInGateway.Mishap.REFUSE);
        gateway.arrange(reference(KILLED), StandInGateway.Mishap.HANG);
        topics.send(all);
        records = all.size();
        say("sent " + ORDERS + " orders as " + records + " records, with re-sends and copies whose amount was changed");
        say("the gateway will decline some cards, lose some requests and replies, and refuse order " + REFUSED
                + " for a long while");
    }

    private void start() {
        Map<String, Object> settings = new HashMap<>(db.springProperties());
        settings.putAll(Map.of(
                "server.port",
                address.getPort(),
                "gateway.url",
                "http://127.0.0.1:" + gatewayAddress.getPort(),
                "gateway.token",
                token,
                "spring.kafka.bootstrap-servers",
                Servers.kafka(),
                "spring.data.redis.host",
                Loopback.HOST,
                "spring.data.redis.port",
                Servers.redis().getPort()));
        // Shorter than the defaults, so that nobody has to watch a lease run out.
        settings.putAll(Map.of(
                "spring.kafka.consumer.properties.session.timeout.ms", 4000,
                "spring.kafka.consumer.heartbeat-interval", "500ms",
                "dedup.lease", "3s",
                "dedup.reconcile-after", "1s",
                "dedup.retry.back-off", "100ms"));
        // The refused order would run by itself once the gateway takes it, and leave the command line nothing to show.
        settings.put("dedup.retry.for", "0s");
        if (!guarded) {
            settings.put("spring.profiles.active", "unguarded");
            settings.put(
                    "spring.autoconfigure.exclude",
                    Stream.of(
                                    DedupAutoConfiguration.class,
                                    DedupKafkaAutoConfiguration.class,
                                    DedupWebAutoConfiguration.class)
                            .map(Class::getName)
                            .collect(joining(",")));
        }
        service = workspace.own(jar(
                "demo-consumer/target/demo-consumer.jar",
                settings.entrySet().stream().map(each -> "--" + each),
                "service.log"));
    }

    private ServerProcess jar(String jar, Stream<String> arguments, String log) {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        return new ServerProcess(
                Stream.concat(Stream.of(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", jar), arguments)
                        .toList(),
                workspace.resolve(log));
    }

    private void awaitConsumed() {
        // In the order of an order's way, so that nothing is missed between two looks.
        awaitWithProgress(() -> topics.lag("fulfil", "orders") == 0
                && (!guarded || dueWork() == 0)
                && topics.lag("points", "order-paid") == 0);
    }

    private long dueWork() {
        return db.number("SELECT COUNT(*) FROM dedup_case WHERE due_ms IS NOT NULL OR publish_ms IS NOT NULL")
                + db.number("SELECT COUNT(*) FROM dedup_outbox");
    }

    private void awaitWithProgress(BooleanSupplier done) {
        AtomicLong shown = new AtomicLong(System.nanoTime());
        eventually(() -> {
            Assert.state(service.isAlive(), () -> "The service has ended:\n" + service.output());
            if (System.nanoTime() - shown.get() > 4_000_000_000L) {
                shown.set(System.nanoTime());
                say("  " + topics.committed("fulfil", "orders") + " of " + records + " records committed, "
                        + gateway.charges().size() + " charges");
            }
            assertThat(done.getAsBoolean()).isTrue();
        });
    }

    /** Does what the person on call would. */
    void settle() {
        say("the reconciler has settled "
                + db.number(
                        "SELECT COUNT(DISTINCT case_id) FROM dedup_case_event WHERE actor = 'reconciler' AND action <> 'cannot tell'")
                + " doubtful charges; the gateway takes order " + REFUSED + " again");
        dedup("status");
        dedup("cases", "--scope", "fulfil", "--groups");
        for (String reason : List.of("CONFLICT", "NO_KEY", "UNKNOWN")) {
            dedup("resolve", "--scope", "fulfil", "--reason", reason, "--as", "discarded", "--yes");
        }
        dedup("replay", "--scope", "fulfil", "--from-topic", "--bootstrap-server", Servers.kafka(), "--yes");
        awaitWithProgress(() -> db.number("SELECT COUNT(*) FROM dedup_case WHERE closed_ms IS NULL") == 0);
        awaitConsumed();
    }

    private void dedup(String... arguments) {
        say("$ ./dedup " + String.join(" ", arguments));
        Stream<String> all = Stream.concat(
                Stream.of(arguments),
                Stream.of("--url", db.url(), "--user", db.server().user()));
        ServerProcess command =
                workspace.own(jar("dedup-cli/target/dedup-cli-all.jar", all, UUID.randomUUID() + ".log"));
        int exit = command.awaitExit();
        command.output().lines().forEach(line -> say("  " + line));
        Assert.state(exit == 0, "./dedup ended with " + exit);
    }

    void followOneOrder() {
        String reference = Shopper.clickTwiceAndWait(url);
        Function<String, Long> rows =
                table -> db.number("SELECT COUNT(*) FROM " + table + " WHERE reference = ?", reference);
        Map<String, Long> way = new LinkedHashMap<>();
        way.put("order", rows.apply("web_order"));
        way.put("charge", gateway.chargesOf(reference));
        way.put("mail", (long) Collections.frequency(gateway.mails(), reference));
        way.put("receipt", rows.apply("receipt"));
        way.put("award of points", rows.apply("points"));
        way.put("payment notice", rows.apply("payment_notice"));
        say("one order, clicked twice and called back twice: "
                + way.entrySet().stream()
                        .map(each -> each.getValue() + " " + each.getKey())
                        .collect(joining(", ")));
        assertThat(way.values()).containsOnly(1L);
    }

    /** Counts from the business tables and the gateway. Each record is delivered twice, because of the rewind. */
    List<Tally> count() {
        List<String> charged =
                gateway.charges().stream().map(StandInGateway.Charge::reference).toList();
        if (guarded) {
            assertThat(db.jdbc()
                            .query(
                                    "SELECT reference, cents, receipt FROM receipt",
                                    (row, n) -> new StandInGateway.Charge(
                                            row.getString(1), row.getLong(2), row.getString(3))))
                    .as("the receipts in the books, against the gateway's charges")
                    .containsExactlyInAnyOrderElementsOf(gateway.charges());
        }
        long declined =
                IntStream.rangeClosed(1, ORDERS).filter(DemoRun::isDeclined).count();
        Function<String, List<String>> rows =
                table -> db.jdbc().queryForList("SELECT reference FROM " + table, String.class);
        return List.of(
                tally("charges", charged, ORDERS - declined),
                tally("declines", rows.apply("decline"), declined),
                tally("mails", gateway.mails(), ORDERS - declined),
                tally("receipts", rows.apply("receipt"), ORDERS - declined),
                tally("points", rows.apply("points"), ORDERS - declined));
    }

    private Tally tally(String effect, List<String> orders, long wanted) {
        long distinct = orders.stream().distinct().count();
        return new Tally(
                effect + (guarded ? ", with @Deduplicated" : ", without"),
                guarded,
                wanted,
                orders.size(),
                orders.size() - distinct,
                wanted - distinct);
    }

    String invitation() {
        Function<Reason, Long> first = reason ->
                db.number("SELECT MIN(id) FROM dedup_case WHERE reason = ? AND closed_ms IS NULL", reason.name());
        return """

                Everything is still running, with a case of each reason. In another terminal, try:

                  export DEDUP_URL='%s' DEDUP_USER=%s
                  ./dedup status
                  ./dedup cases --scope fulfil
                  ./dedup show %d    # a conflict
                  ./dedup show %d    # a doubtful step
                  ./dedup find --scope fulfil acme 1042
                  ./dedup console
                  ./dedup resolve --scope fulfil --reason CONFLICT --as discarded
                  ./dedup replay --scope fulfil --from-topic --bootstrap-server %s

                  export SERVICE=%s GATEWAY_TOKEN=%s
                  curl -i $SERVICE/api/orders -H 'Idempotency-Key: 1' --json '{"customer": "c-1", "cents": 2500}'

                Ctrl-C stops it all.""".formatted(
                        db.url(),
                        db.server().user(),
                        first.apply(Reason.CONFLICT),
                        first.apply(Reason.UNKNOWN),
                        Servers.kafka(),
                        url,
                        token);
    }

    @Override
    public void close() {
        workspace.close();
    }
}
