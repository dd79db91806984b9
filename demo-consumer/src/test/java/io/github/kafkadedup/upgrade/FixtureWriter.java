package io.github.kafkadedup.upgrade;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.context.ConfigurableApplicationContext;

/** Runs {@link Shop} on the release that is on the class path, and saves what it stored. See compat/write-fixture.sh. */
final class FixtureWriter {
    static final List<String> SOURCES = List.of("-ids", "-contents", "-orders");

    /** Text whose digest takes each turn of the canonical form. */
    private static final List<String> CONTENTS = List.of(
            "{\"b\":[1,2.50,-0,1e3,1e999,12345678901234567890,null,true],\"a\":{\"z\":null,\"y\":{}},\"meta\":{\"at\":1,\"by\":\"x\"}}",
            "{\"\\uffff\":1,\"\\ud83d\\ude00\":2,\"é\":3,\"z\":4,\"\":5,\"zz\":\"\\ud800\"}",
            "{\"long\":\"" + "0123456789".repeat(40) + "\"}",
            "{\"twice\":1,\"twice\":2}",
            "[".repeat(101) + "]".repeat(101),
            "[" + "9".repeat(201) + "]",
            "\uFEFF{\"marked\":true}",
            "no JSON");

    private FixtureWriter() {}

    /** Takes the folder and the release's version. */
    public static void main(String[] arguments) throws Exception {
        int version = Integer.parseInt(arguments[1]);
        for (DatabaseKind kind : List.of(DatabaseKind.POSTGRESQL, DatabaseKind.MARIADB)) {
            for (String use : List.of("kept", "gone")) {
                String name = name(version, kind, use);
                Fixture.JSON.writeValue(Path.of(arguments[0], name + ".json").toFile(), write(kind.create(), name));
            }
        }
        System.exit(0);
    }

    /** Also the start of its topics' and scopes' names, which must differ on the broker that the tests share. */
    static String name(int version, DatabaseKind kind, String use) {
        return kind.name().toLowerCase(Locale.ROOT) + "-" + use + (version == 1 ? "" : "-" + version);
    }

    private static String order(String shop, int id, int cents, String note) {
        return "{\"shop\":\"%s\",\"orderId\":%d,\"cents\":%d,\"note\":\"%s\",\"sentAt\":\"%d\"}"
                .formatted(shop, id, cents, note, System.nanoTime());
    }

    private static Fixture write(TestDatabase db, String prefix) throws Exception {
        Topics topics = new Topics(Servers.kafka());
        Stream.concat(SOURCES.stream(), Stream.of("-replies")).forEach(topic -> topics.create(prefix + topic, 1));
        String ids = prefix + "-ids";
        String orders = prefix + "-orders";
        topics.send(List.of(
                Topics.record(ids, "k", "by id", "messageId", "m-1"),
                Topics.record(ids, "k", "typed", "messageId", "m-2", "__TypeId__", "shop.Paid"),
                Topics.record(ids, null, "binary event", "ce_id", "1", "ce_source", "shop"),
                Topics.record(ids, null, "{\"specversion\":\"1.0\",\"id\":\"2\",\"source\":\"shop\"}"),
                Topics.record(ids, null, "bare id", "id", "3"),
                Topics.record(ids, null, "by position"),
                Topics.record(ids, null, "\uFEFF{\"specversion\":\"1.0\",\"id\":\"4\",\"source\":\"by position\"}"),
                Topics.record(orders, "a", order("acme", 1, 5, "fine")),
                Topics.record(orders, "a", order("acme", 1, 6, "other amount")),
                Topics.record(orders, "b", order("acme", 2, 5, "timeout")),
                Topics.record(orders, "b", order("acme", 3, 5, "behind the doubt")),
                Topics.record(orders, "b", order("acme", 4, 5, "behind both")),
                Topics.record(orders, "c", order("acme", 5, 5, "refused")),
                Topics.record(orders, "c", order("acme", 6, 5, "behind the failure")),
                Topics.record(orders, "d", order("", 7, 5, "no shop")),
                Topics.record(orders, "e", "unreadable"),
                Topics.record(orders, "f", order("acme", 8, 5, "timeout"))));
        topics.send(CONTENTS.stream()
                .map(value -> Topics.record(prefix + "-contents", null, value))
                .toList());
        int port = Loopback.freeAddress().getPort();
        try (ConfigurableApplicationContext shop = Shop.start(db, prefix, port, new Shop.Ledger())) {
            SOURCES.forEach(topic -> eventually(
                    () -> assertThat(topics.lag(prefix + topic, prefix + topic)).isZero()));
            Operator operator = shop.getBean(Operator.class);
            eventually(() -> assertThat(db.number("SELECT COUNT(*) FROM dedup_case WHERE publish_ms IS NOT NULL"))
                    .isZero());
            operator.decide(
                    operator.find(orders, List.of("acme", "8")).cases().get(0),
                    Decision.DISCARD,
                    "on-call",
                    "test data");
            operator.importKeys(orders, List.of(List.of("acme", 9)));
            Shop.post(port, 5);
            Scope calls = shop.getBean(Deduplicator.class)
                    .scope(prefix + "-calls", EXTERNAL)
                    .open();
            calls.key("acme", 7.0, Map.of("b", 1, "a", List.of(2)))
                    .content(new Shop.Receipt("content", 1))
                    .run(Shop.Receipt.class, () -> new Shop.Receipt("call", 7));
            assertThatThrownBy(() -> calls.key("doubtful").run(() -> {
                throw new SocketTimeoutException();
            }));
            eventually(() -> assertThat(db.number("SELECT COUNT(*) FROM dedup_case WHERE due_ms IS NOT NULL"))
                    .isZero());
        }
        return Fixture.of(
                db,
                topics,
                Stream.concat(SOURCES.stream(), Stream.of("-replies", "-orders.compensation"))
                        .map(topic -> prefix + topic)
                        .toList());
    }
}
