package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.test.ListenerDrill;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Replies, and the drill's look at results and hooks. */
class StoredResultsTest {
    @AutoClose
    private final App app = new App();

    public static class Receipt {
        public String number = "r-1";
        public Runnable callback;
    }

    public static class Refusal extends Receipt {
        public String why = "no funds";
    }

    static class Replying {
        @KafkaListener(topics = "${topic}")
        @SendTo("${topic}-out")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public Receipt on(String value) {
            return receipt(value);
        }
    }

    private static Receipt receipt(String value) {
        Receipt receipt = new Refusal();
        receipt.callback = value.startsWith("lossy") ? () -> {} : null;
        return receipt;
    }

    private void sendTwice(String value) {
        app.topics.create(app.name + "-out", 1);
        app.with("spring.kafka.producer.value-serializer", JacksonJsonSerializer.class)
                .send(value, value)
                .start(Replying.class)
                .drained();
        app.awaitEmptyOutbox();
    }

    @Test
    void aCopyGetsTheSubclassAsItsReply() {
        sendTwice("a");

        assertThat(App.values(app.awaitRecords(app.name + "-out", 2))).allMatch(reply -> reply.contains("no funds"));
    }

    @Test
    void aCopyWhoseReplyDoesNotReadBackGetsACaseAndNoOtherReply() {
        try (Logs logs = new Logs()) {
            sendTwice("lossy");

            assertThat(logs.with(Refusal.class.getName())).anyMatch(line -> line.contains("callback"));
        }
        assertThat(app.topics.read(app.name + "-out")).hasSize(1);
        assertThat(app.openCases())
                .singleElement()
                .matches(parked -> parked.error().contains("callback"));
    }

    static class Drilled {
        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String value) {
            var unused = Step.named("charge").repeatable().call(Receipt.class, key -> receipt("lossy"));
        }
    }

    private ListenerDrill drill(Class<?> listener) {
        app.with("dedup.lock.ttl", "200ms").start(listener, ListenerDrill.Faults.class);
        return ListenerDrill.of(app.context, "drilled").record(id -> app.record(id, id, "messageId", id));
    }

    @Test
    void theDrillFindsAResultThatDoesNotReadBack() {
        assertThatThrownBy(drill(Drilled.class).effect("nothing", id -> 1)::run)
                .hasMessageContainingAll(Refusal.class.getName(), "callback");
    }

    static class Hooked {
        @Autowired
        KafkaTemplate<String, String> kafka;

        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(ConsumerRecord<String, String> record) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    kafka.send(record.topic() + "-out", record.value()).join();
                }
            });
        }
    }

    @Test
    void theDrillCrashesBetweenTheCommitAndAHookWhichLeavesACase() {
        app.topics.create(app.name + "-out", 1);

        drill(Hooked.class).send("mail", app.name + "-out").run();

        assertThat(app.openCases())
                .isNotEmpty()
                .allMatch(parked -> parked.error().contains("hook"));
    }
}
