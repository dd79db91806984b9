package io.github.kafkadedup.cli;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.kafka.DeduplicatedConsumer;
import io.github.kafkadedup.kafka.OutboxProducer;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.Topics;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** A second scope of the back office: a plain consumer with two steps and a send. Its charge always times out. */
final class Checkout implements AutoCloseable {
    final String scope;
    final String events;
    final List<String> booked = new CopyOnWriteArrayList<>();
    private final Backoffice office;
    private final Producer<String, String> producer;
    private final KafkaConsumer<String, String> kafka;
    private final DeduplicatedConsumer<String, String> consumer;

    record Receipt(String number) {}

    Checkout(Backoffice office) {
        this.office = office;
        scope = "buy-" + office.scope;
        events = scope + "-events";
        office.topics.create(scope, 1);
        Map<String, Object> sending = Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "key.serializer",
                StringSerializer.class,
                "value.serializer",
                StringSerializer.class);
        producer = OutboxProducer.around(new KafkaProducer<>(sending), sending, "events", office.deduplicator);
        Map<String, Object> reading = Backoffice.client(scope);
        kafka = new KafkaConsumer<>(reading);
        kafka.subscribe(List.of(scope));
        consumer = DeduplicatedConsumer.around(kafka, reading)
                .scope(scope, STEPS)
                .build(office.deduplicator, (record, connection) -> {
                    Step.named("reserve").call(String.class, key -> "<b>shelf 7</b>");
                    Receipt receipt = Step.named("charge").call(Receipt.class, key -> {
                        throw new SocketTimeoutException("Read timed out");
                    });
                    booked.add(receipt.number());
                    producer.send(new ProducerRecord<>(events, record.key(), receipt.number()))
                            .get();
                });
    }

    /** Returns the number of the order's case. */
    String order(String id) {
        office.topics.send(Topics.record(scope, id, id, "messageId", id));
        eventually(() -> {
            consumer.poll(Duration.ofMillis(20));
            assertThat(office.topics.lag(scope, scope)).isZero();
        });
        return String.valueOf(
                office.operator.find(scope, List.of(id)).cases().get(0).id());
    }

    /** The topic of the events does not exist at first. */
    void awaitRefusedSends(int count) {
        eventually(() ->
                assertThat(office.operator.backlog(scope).sends().refused()).isEqualTo(count));
    }

    void assertOnlyEvent(String value) {
        eventually(() ->
                assertThat(office.operator.backlog(scope).sends().waiting()).isZero());
        assertThat(office.topics.read(events))
                .extracting(record -> new String(record.value(), UTF_8))
                .containsExactly(value);
    }

    @Override
    public void close() {
        consumer.close();
        kafka.close();
        producer.close();
    }
}
