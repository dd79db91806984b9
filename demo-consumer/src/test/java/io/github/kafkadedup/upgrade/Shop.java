package io.github.kafkadedup.upgrade;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;

import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.web.Idempotent;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.ResponseEntity;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The application whose data is upgraded. It uses only what the first release had, so it runs on both. */
@EnableAutoConfiguration
@RestController
class Shop {
    /** What has run, in order. */
    static final class Ledger {
        final List<String> ran = new CopyOnWriteArrayList<>();
        volatile boolean mended;
    }

    public record Order(String shop, long orderId, int cents, String note, String sentAt) {}

    public record Receipt(String of, int number) {}

    private final Ledger effects;

    Shop(Ledger effects) {
        this.effects = effects;
    }

    static ConfigurableApplicationContext start(TestDatabase db, String prefix, int port, Ledger effects) {
        return start(new SpringApplicationBuilder(Shop.class), db, prefix, port, effects);
    }

    static ConfigurableApplicationContext start(
            SpringApplicationBuilder application, TestDatabase db, String prefix, int port, Ledger effects) {
        Map<String, Object> settings = new HashMap<>(db.springProperties());
        settings.putAll(Map.of(
                "prefix",
                prefix,
                "server.address",
                Loopback.HOST,
                "server.port",
                port,
                "server.shutdown",
                "immediate",
                "spring.config.name",
                "none",
                "spring.sql.init.mode",
                "never",
                "spring.main.banner-mode",
                "off",
                "spring.kafka.bootstrap-servers",
                Servers.kafka(),
                "spring.kafka.consumer.auto-offset-reset",
                "earliest"));
        settings.putAll(Map.of(
                "spring.kafka.consumer.fetch-max-wait",
                "50ms",
                "dedup.jdbc.initialize-schema",
                "always",
                "dedup.lock.type",
                "none",
                "dedup.retention",
                "forever",
                "dedup.retry.tries",
                1,
                "spring.kafka.consumer.group-id",
                prefix));
        // Boot sets up logging and Tomcat for the whole JVM, and not safely from two threads.
        synchronized (Shop.class) {
            return application
                    .properties(settings)
                    .initializers(context -> context.getBeanFactory().registerSingleton("effects", effects))
                    .run();
        }
    }

    @KafkaListener(topics = "${prefix}-ids", groupId = "${prefix}-ids")
    @Deduplicated(scope = "${prefix}-ids", effects = TRANSACTIONAL)
    @SendTo("${prefix}-replies")
    public String byId(ConsumerRecord<String, String> record) {
        effects.ran.add(record.value());
        return "reply " + effects.ran.size() + " to " + record.value();
    }

    @KafkaListener(topics = "${prefix}-contents", groupId = "${prefix}-contents")
    @Deduplicated(
            scope = "${prefix}-contents",
            effects = TRANSACTIONAL,
            businessKey = "#fingerprint",
            ignore = "meta.at")
    public void byContent(ConsumerRecord<String, String> record) {
        effects.ran.add(record.value());
    }

    @KafkaListener(
            topics = "${prefix}-orders",
            groupId = "${prefix}-orders",
            properties = {
                "value.deserializer=org.springframework.kafka.support.serializer.JacksonJsonDeserializer",
                "spring.json.value.default.type=io.github.kafkadedup.upgrade.Shop$Order"
            })
    @Deduplicated(
            scope = "${prefix}-orders",
            effects = EXTERNAL,
            businessKey = {"shop", "orderId"},
            ignore = "sentAt",
            retryOn = ConnectException.class)
    public void byBusinessKey(Order order) throws IOException {
        if (!effects.mended && order.note().equals("refused")) {
            throw new ConnectException("Connection refused");
        }
        if (!effects.mended && order.note().equals("timeout")) {
            throw new SocketTimeoutException("Read timed out");
        }
        effects.ran.add(order.orderId() + " " + order.note());
    }

    @PostMapping("/orders")
    @Idempotent(scope = "${prefix}-http", effects = TRANSACTIONAL)
    public ResponseEntity<Receipt> place(@RequestBody Order order) {
        effects.ran.add("request " + order.orderId());
        return ResponseEntity.created(URI.create("/orders/" + order.orderId()))
                .body(new Receipt(order.note(), effects.ran.size()));
    }

    static HttpResponse<String> post(int port, int cents) throws IOException, InterruptedException {
        return HttpClient.newHttpClient()
                .send(
                        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + "/orders"))
                                .headers("Idempotency-Key", "first", "Content-Type", "application/json")
                                .POST(HttpRequest.BodyPublishers.ofString(
                                        "{\"shop\":\"acme\",\"orderId\":77,\"note\":\"über\",\"cents\":" + cents + "}"))
                                .build(),
                        HttpResponse.BodyHandlers.ofString());
    }
}
