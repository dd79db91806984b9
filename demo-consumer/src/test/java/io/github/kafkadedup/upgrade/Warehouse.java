package io.github.kafkadedup.upgrade;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

/** An application with the steps and sends that came with the second release. Its main method saves what that release stores. */
@EnableAutoConfiguration
class Warehouse {
    public record Parcel(String order, BigDecimal weight, Instant packed, List<String> labels) {
        static Parcel of(String order) {
            return new Parcel(
                    order,
                    new BigDecimal("1.50"),
                    Instant.parse("2027-01-02T03:04:05.678Z"),
                    List.of("zerbrechlich", "größer"));
        }
    }

    private final Shop.Ledger effects;
    private final KafkaTemplate<String, String> kafka;

    Warehouse(Shop.Ledger effects, KafkaTemplate<String, String> kafka) {
        this.effects = effects;
        this.kafka = kafka;
    }

    static ConfigurableApplicationContext start(TestDatabase db, String prefix, Shop.Ledger effects) {
        return Shop.start(
                new SpringApplicationBuilder(Warehouse.class)
                        .properties("dedup.retry.for=0s", "spring.application.name=warehouse"),
                db,
                prefix,
                0,
                effects);
    }

    @KafkaListener(topics = "${prefix}")
    @Deduplicated(scope = "${prefix}", effects = STEPS)
    public void on(ConsumerRecord<String, String> record) throws IOException {
        ship(record.value(), effects);
        kafka.send(record.topic() + "-shipped", "one key", record.value()).join();
    }

    private static void ship(String order, Shop.Ledger effects) throws IOException {
        Parcel parcel = Step.named("reserve").call(Parcel.class, key -> {
            effects.ran.add("reserve " + order);
            return Parcel.of(order);
        });
        Step.named("ship").retryOn(ConnectException.class).run(key -> {
            if (!effects.mended && order.matches("refused.*|timeout")) {
                throw order.equals("timeout") ? new SocketTimeoutException() : new ConnectException();
            }
            effects.ran.add(parcel.toString());
        });
    }

    static void call(ConfigurableApplicationContext application, String prefix, Shop.Ledger effects) throws Exception {
        application
                .getBean(Deduplicator.class)
                .scope(prefix + "-calls", STEPS)
                .open()
                .key("a")
                .run(() -> ship("refused call", effects));
    }

    /** Takes the folder. */
    public static void main(String[] arguments) throws Exception {
        for (DatabaseKind kind : List.of(DatabaseKind.POSTGRESQL, DatabaseKind.MARIADB)) {
            String name = FixtureWriter.name(2, kind, "steps");
            Fixture.JSON.writeValue(Path.of(arguments[0], name + ".json").toFile(), write(kind.create(), name));
        }
        System.exit(0);
    }

    private static Fixture write(TestDatabase db, String prefix) {
        Topics topics = new Topics(Servers.kafka());
        topics.create(prefix, 1);
        // It refuses every send, so they wait in the outbox.
        topics.create(prefix + "-shipped", 1, Map.of("max.message.bytes", "1"));
        topics.send(Stream.of("a first", "a second", "b refused", "c timeout", "c behind")
                .map(each -> Topics.record(prefix, each.substring(0, 1), each.substring(2), "messageId", each))
                .toList());
        Shop.Ledger effects = new Shop.Ledger();
        try (ConfigurableApplicationContext application = start(db, prefix, effects)) {
            eventually(() -> assertThat(topics.lag(prefix, prefix)).isZero());
            assertThatThrownBy(() -> call(application, prefix, effects)).isInstanceOf(ConnectException.class);
            eventually(() ->
                    assertThat(db.number("SELECT COUNT(*) FROM dedup_refusal")).isOne());
            eventually(() -> assertThat(db.number(
                            "SELECT COUNT(*) FROM dedup_case WHERE due_ms IS NOT NULL OR publish_ms IS NOT NULL"))
                    .isZero());
        }
        return Fixture.of(db, topics, List.of(prefix, prefix + "-shipped"));
    }
}
