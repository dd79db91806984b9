package io.github.kafkadedup.bench.speed;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.bench.stage.Order;
import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.kafka.DeduplicatedConsumer;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.web.Idempotent;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.DoubleSupplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Assertions;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

/** The library without a listener container, and the same by hand: endpoints, direct calls and a plain consumer. */
final class Callers implements AutoCloseable {
    private final Stage stage;
    private final TestDatabase db;
    private final int port = Loopback.freeAddress().getPort();
    private final ConfigurableApplicationContext context;
    private final Shop shop;
    private final Scope scope;
    private int consumers;

    @RestController
    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
                "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration"
            })
    static class Shop extends Ledger {
        @PostMapping("/ours")
        @Idempotent(scope = "requests", effects = TRANSACTIONAL)
        String ours(@RequestBody Payloads.Basket basket) {
            return place(basket.order());
        }

        @PostMapping("/by-hand")
        String byHand(@RequestHeader("Idempotency-Key") String key, @RequestBody Payloads.Basket basket) {
            return placeOnce(key, basket.order());
        }

        String place(Order order) {
            book(order);
            return charge(order);
        }

        String placeOnce(String key, Order order) {
            return requireNonNull(transaction.<String>execute(status -> {
                if (jdbc.update(Peers.claim(true), key) == 0) {
                    return requireNonNull(
                            jdbc.queryForObject("SELECT result FROM inbox WHERE id = ?", String.class, key));
                }
                String result = place(order);
                jdbc.update("UPDATE inbox SET result = ? WHERE id = ?", result, key);
                return result;
            }));
        }
    }

    Callers(Stage stage) {
        this.stage = stage;
        db = stage.database();
        Ledger.createTable(db);
        db.jdbc().execute("CREATE TABLE inbox (" + Peers.idColumn(true) + ", result TEXT)");
        Map<String, Object> settings = new HashMap<>(db.springProperties());
        settings.putAll(Map.of(
                "server.address",
                Loopback.HOST,
                "server.port",
                port,
                "postgres",
                true,
                "spring.main.banner-mode",
                "off",
                "logging.level.root",
                "error",
                "spring.kafka.bootstrap-servers",
                stage.broker.bootstrapServers(),
                "spring.data.redis.host",
                Loopback.HOST,
                "spring.data.redis.port",
                stage.redis.address().getPort(),
                "dedup.jdbc.initialize-schema",
                "always"));
        context = new SpringApplicationBuilder(Shop.class).properties(settings).run();
        shop = context.getBean(Shop.class);
        scope = context.getBean(Deduplicator.class)
                .scope("calls", TRANSACTIONAL)
                .open();
    }

    Track.Rates requests(boolean ours, int count, int bytes) {
        byte[] body = Payloads.basket("", 1, bytes).value();
        return twice(count, key -> {
            var http = (HttpURLConnection)
                    URI.create("http://" + Loopback.HOST + ":" + port + (ours ? "/ours" : "/by-hand"))
                            .toURL()
                            .openConnection();
            http.setRequestProperty("Content-Type", "application/json");
            http.setRequestProperty("Idempotency-Key", key);
            http.setDoOutput(true);
            try (OutputStream out = http.getOutputStream()) {
                out.write(body);
            }
            try (InputStream in = http.getInputStream()) {
                return new String(in.readAllBytes(), UTF_8);
            }
        });
    }

    Track.Rates directCalls(boolean ours, int count) {
        Order order =
                new Order.Reader().deserialize("", Order.record("", 1, 5000).value());
        return twice(
                count,
                key -> ours
                        ? scope.key(key)
                                .content(order)
                                .run(String.class, () -> shop.place(order))
                                .result()
                        : shop.placeOnce(key, order));
    }

    private interface Call {
        @Nullable
        String with(String key) throws Exception;
    }

    private Track.Rates twice(int count, Call call) {
        db.jdbc().execute("TRUNCATE TABLE ledger");
        List<String> keys =
                Stream.generate(() -> UUID.randomUUID().toString()).limit(count).toList();
        DoubleSupplier pass = () -> {
            long start = System.nanoTime();
            keys.forEach(key -> Assertions.assertEquals(
                    "receipt-1", Assertions.assertDoesNotThrow(() -> String.valueOf(call.with(key)))));
            return count * 1e9 / (System.nanoTime() - start);
        };
        return checked(new Track.Rates(pass.getAsDouble(), pass.getAsDouble()), count);
    }

    private Track.Rates checked(Track.Rates rates, int effects) {
        Assert.state(db.number("SELECT COUNT(*) FROM ledger") == effects, "A run had the wrong number of effects");
        return rates;
    }

    Track.Rates plainConsumer(boolean ours, Track track) {
        db.jdbc().execute("TRUNCATE TABLE ledger, inbox");
        Map<String, Object> settings = Map.of(
                "bootstrap.servers",
                stage.broker.bootstrapServers(),
                "group.id",
                UUID.randomUUID().toString(),
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false,
                "isolation.level",
                "read_committed",
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                Order.Reader.class);
        try (var kafka = new KafkaConsumer<String, Order>(settings);
                var consumer = DeduplicatedConsumer.around(kafka, settings)
                        .scope("plain-" + consumers++, TRANSACTIONAL)
                        .build(
                                context.getBean(Deduplicator.class),
                                (record, connection) -> Ledger.book(connection, record.value()))) {
            kafka.subscribe(List.of(track.topic));
            long[] records = new long[2];
            long[] nanos = new long[2];
            for (long seen = 0; seen < track.records; ) {
                long start = System.nanoTime();
                ConsumerRecords<String, Order> poll = kafka.poll(Duration.ofMillis(100));
                start = seen == 0 ? System.nanoTime() : start;
                if (ours) {
                    consumer.process(poll);
                } else {
                    Assertions.assertDoesNotThrow(() -> handleByHand(poll));
                    kafka.commitSync();
                }
                // A poll with both new records and copies counts for neither.
                int kind = seen >= track.orders ? 1 : 0;
                seen += poll.count();
                if (kind == 1 || seen <= track.orders) {
                    records[kind] += poll.count();
                    nanos[kind] += System.nanoTime() - start;
                }
            }
            return checked(new Track.Rates(records[0] * 1e9 / nanos[0], records[1] * 1e9 / nanos[1]), track.orders);
        }
    }

    private void handleByHand(ConsumerRecords<String, Order> poll) throws SQLException {
        try (Connection connection = context.getBean(DataSource.class).getConnection();
                PreparedStatement claim = connection.prepareStatement(Peers.claim(true))) {
            connection.setAutoCommit(false);
            for (ConsumerRecord<String, Order> record : poll) {
                claim.setString(1, Order.messageId(record));
                if (claim.executeUpdate() == 1) {
                    Ledger.book(connection, record.value());
                }
                connection.commit();
            }
        }
    }

    @Override
    public void close() {
        context.close();
    }
}
