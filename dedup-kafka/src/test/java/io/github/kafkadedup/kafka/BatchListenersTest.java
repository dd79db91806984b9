package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.OwnHandler;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Headers;

class BatchListenersTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    abstract static class Blaming extends Scripted {
        void book(List<String> values) {
            for (int i = 0; i < values.size(); i++) {
                try {
                    script.book(values.get(i));
                } catch (Exception e) {
                    throw new BatchListenerFailedException("failed", e, i);
                }
            }
        }
    }

    static class Values extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(
                List<String> values,
                @Header(KafkaHeaders.RECEIVED_KEY) List<String> keys,
                @Headers Map<String, Object> all) {
            assertThat(List.of(keys, all.get(KafkaHeaders.RECEIVED_KEY))).containsOnly(values);
            assertThat(Delivery.batch()).hasSameSizeAs(values);
            book(values);
        }
    }

    static class Records extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<ConsumerRecord<String, String>> records) {
            book(records.stream().map(ConsumerRecord::value).toList());
        }
    }

    static class Messages extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<Message<String>> messages) {
            book(messages.stream().map(Message::getPayload).toList());
        }
    }

    static class OneMessage extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(Message<List<String>> message) {
            assertThat(message.getHeaders().get(KafkaHeaders.RECEIVED_KEY)).isEqualTo(message.getPayload());
            book(message.getPayload());
        }
    }

    static class WholePoll extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(ConsumerRecords<String, String> records) {
            book(StreamSupport.stream(records.spliterator(), false)
                    .map(ConsumerRecord::value)
                    .toList());
        }
    }

    private void sendKeyed(String... values) {
        app.send(Stream.of(values)
                .map(value -> app.record(value, value, "messageId", value))
                .toList());
    }

    @ParameterizedTest
    @ValueSource(classes = {Values.class, Records.class, Messages.class, OneMessage.class, WholePoll.class})
    void theListenerSeesOnlyNewRecordsAndTheRightOneIsBlamedAndReplayed(Class<?> listener) {
        sendKeyed("done");
        app.start(listener).drained();
        app.stop();
        app.script.fail("B", 1);
        app.script.fail("D", 5);
        sendKeyed("done", "A", "A", "B", "C", "D");

        app.start(listener);

        assertThat(app.drained()).containsExactly("done", "A", "B", "C");
        assertThat(app.db.jdbc().queryForList("SELECT key_label FROM dedup_inbox WHERE attempt > 1", String.class))
                .containsExactlyInAnyOrder("B", "D");
        assertThat(app.replayed()).containsExactly("done", "A", "B", "C", "D");
    }

    @ParameterizedTest
    @ValueSource(classes = {Batch.class, Grouped.class})
    void aPollCostsOneClaimAndOneCommit(Class<?> listener) {
        // The first poll of a partition also stores its topic's id, and looks for an earlier crash.
        app.send("first").start(listener).drained();
        List<String> statements = new CopyOnWriteArrayList<>();
        app.faults.intercept(statement -> {
            if (Thread.currentThread().getName().contains("-C-")
                    && !statement.sql().contains("ledger")) {
                statements.add(statement.sql().strip().split("\\s", 2)[0]);
            }
            return statement.proceed();
        });

        MessageListenerContainer container = app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .iterator()
                .next();
        container.pause();
        eventually(() -> assertThat(container.isContainerPaused()).isTrue());
        app.send("a", "b", "c");
        container.resume();

        assertThat(app.drained()).containsExactly("first", "a", "b", "c");
        assertThat(statements).containsExactly("SELECT", "INSERT", "COMMIT");
    }

    static class Filter {
        @Bean
        RecordFilterStrategy<Object, Object> filter() {
            return new RecordFilterStrategy<>() {
                @Override
                public boolean filter(ConsumerRecord<Object, Object> record) {
                    return record.value().toString().startsWith("skip");
                }

                @Override
                public List<ConsumerRecord<Object, Object>> filterBatch(List<ConsumerRecord<Object, Object>> records) {
                    return records.stream().filter(record -> !filter(record)).toList();
                }
            };
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Values.class, Plain.class, Grouped.class})
    void filteredRecordsLeaveNoRowAndShiftNoBlame(Class<?> listener) {
        app.script.fail("bad", 1000);
        sendKeyed("skip 1", "a", "skip 2", "bad", "b", "skip 3");

        app.start(listener, Filter.class, OwnHandler.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.context.getBean(OwnHandler.class).dropped).containsExactly("bad");
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(3);
    }

    public static class Basket {
        public int cents;
    }

    static class Doubling extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public void on(Basket basket) throws Exception {
            basket.cents *= 2;
            script.book(basket.cents);
        }
    }

    @Test
    void aPayloadThatARolledBackRunHasChangedIsNeverRunAgain() {
        app.script.fail("6", 1);

        app.send("{\"cents\":1}", "{\"cents\":3}", "{\"cents\":5}")
                .start(Doubling.class, Listeners.JsonConverter.class);

        assertThat(app.drained()).containsExactly("2", "6", "10");
    }

    static class Swallowed extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true", errorHandler = "swallow")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<String> values) {
            book(values);
        }
    }

    @Test
    void aSwallowedFailureDisposesOfItsOwnRecordAlone() {
        app.script.fail("b", 1000);

        assertThat(app.send("a", "b", "c")
                        .start(Swallowed.class, FailuresTest.Swallow.class)
                        .drained())
                .containsExactly("a", "c");
    }

    @ParameterizedTest
    @CsvSource({"false,false", "true,false", "false,true"})
    void aRecordThatMakesTheFilterThrowIsParkedAndStallsNothing(boolean batch, boolean kafkaTransactions) {
        if (kafkaTransactions) {
            app.with("spring.kafka.producer.transaction-id-prefix", app.name);
        }
        app.send("a")
                .send(List.of(app.record(null, null)))
                .send("b")
                .start(batch ? Batch.class : Plain.class, Filter.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.openCases())
                .singleElement()
                .matches(parked -> parked.position().contains("/0/1/"));
    }

    static class Charges extends Blaming {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        public void on(List<String> values) {
            book(values);
        }

        Verdict ask(List<String> one) throws Exception {
            if (!script.calls.contains(one.get(0))) {
                return Verdict.didNotHappen();
            }
            script.book("found " + one);
            return Verdict.happened();
        }
    }

    @Test
    void anExternalBatchThatEndsInDoubtParksEachOfItsRecordsAndSettlesThemInOrder() {
        app.script.fail("b", 1, new SocketTimeoutException());

        app.sendWithKey("k", "a", "b", "c").start(Charges.class);

        assertThat(app.settled()).containsExactly("found [a]", "found [b]", "c");
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_case_event WHERE action = 'parked as UNKNOWN'"))
                .isEqualTo(3);
    }

    @Test
    void retryOnClearsOnlyTheRecordThatItNamesAndThoseBehindIt() {
        app.script.fail("b", 1, new ConnectException());

        app.send("a", "b", "c").start(Charges.class);

        assertThat(app.settled()).containsExactlyInAnyOrder("found [a]", "b", "c");
        assertThat(app.script.count("a")).isOne();
    }

    static class Crossing extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true", concurrency = "2")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<String> values) throws Exception {
            for (String value : values) {
                script.book(value);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void twoConsumersWithTheSameKeysInOppositeOrdersFinish(DatabaseKind kind) {
        try (App on = new App(kind).withShortWaits().partitions(2).start(Crossing.class)) {
            for (int round = 0; round < 10; round++) {
                List<ProducerRecord<byte[], byte[]>> records = new ArrayList<>();
                for (int i = 0; i < 40; i++) {
                    var record = on.record(null, "v", "messageId", round + "/" + (i < 20 ? i : 39 - i));
                    records.add(new ProducerRecord<>(on.name, i / 20, record.key(), record.value(), record.headers()));
                }
                on.send(records).drained();
            }

            assertThat(on.ledger()).hasSize(200);
            assertThat(on.openCases()).isEmpty();
        }
    }
}
