package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.External;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.JsonConverter;
import io.github.kafkadedup.kafka.Listeners.Order;
import io.github.kafkadedup.kafka.Listeners.OwnHandler;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.support.converter.BatchMessageConverter;
import org.springframework.kafka.support.converter.BatchMessagingMessageConverter;
import org.springframework.kafka.support.converter.RecordMessageConverter;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.messaging.Message;
import org.springframework.util.backoff.FixedBackOff;

class FailuresTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void withoutAnErrorHandlerAFailureIsRetriedThenParkedAndHoldsItsKey(Class<?> listener) {
        app.script.fail("flaky", 1);
        app.script.fail("bad", 1000);

        app.sendWithKey("k", "flaky", "bad", "behind")
                .sendWithKey("other", "free")
                .start(listener);

        assertThat(app.drained()).containsExactly("flaky", "free");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD);
        assertThat(app.openCases().get(0))
                .extracting(Case::attempt, Case::error)
                .containsExactly(5, "java.io.IOException: failing on purpose");
        app.script.heal();
        assertThat(app.replayed()).containsExactly("flaky", "free", "bad", "behind");
    }

    @Test
    void anExternalFailureIsRetriedOnlyIfItProvesThatNothingHappened() {
        app.script.fail("refused", 2, new ConnectException());
        app.script.fail("timed out", 1, new SocketTimeoutException());

        app.send("refused", "timed out", "timed out", "fine").start(External.class);

        assertThat(app.drained()).containsExactly("refused", "fine");
        assertThat(app.script.count("timed out")).isOne();
        assertThat(app.reasons()).containsExactly(Reason.UNKNOWN);
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void theApplicationsOwnHandlerGetsTheRightRecord(Class<?> listener) {
        app.script.fail("bad", 1000);

        app.send("a", "bad", "b").start(listener, OwnHandler.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.context.getBean(OwnHandler.class).dropped).containsExactly("bad");
        assertThat(app.openCases()).isEmpty();
    }

    static class Recovering {
        @Bean
        CommonErrorHandler errorHandler(ParkingRecoverer recoverer) {
            DefaultErrorHandler handler = new DefaultErrorHandler(recoverer, new FixedBackOff(0, 1));
            handler.setSeekAfterError(false);
            return handler;
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void anOwnHandlerCanParkWithOurRecoverer(Class<?> listener) {
        app.script.fail("bad", 1000);

        app.send("a", "bad", "b").start(listener, Recovering.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.openCases()).extracting(parked -> parked.key().label()).containsExactly("bad");
    }

    static class DeadLetters {
        @Bean
        CommonErrorHandler errorHandler(KafkaTemplate<?, ?> template) {
            return new DefaultErrorHandler(new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 0));
        }
    }

    @Test
    void aDeadLetterThatIsSentBackRunsOnce() {
        app.topics.create(app.name + "-dlt", 1);
        app.script.fail("bad", 1);
        app.send("bad").start(Plain.class, DeadLetters.class);

        ConsumerRecord<byte[], byte[]> dead =
                app.awaitRecords(app.name + "-dlt", 1).get(0);
        app.send(
                Collections.nCopies(2, new ProducerRecord<>(app.name, null, dead.key(), dead.value(), dead.headers())));

        assertThat(app.drained()).containsExactly("bad");
    }

    static class Swallowing extends Scripted {
        @KafkaListener(topics = "${topic}", errorHandler = "swallow")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Swallow {
        @Bean
        KafkaListenerErrorHandler swallow() {
            return (message, failure) -> null;
        }
    }

    @Test
    void aSwallowedFailureHasStillRolledBackAndIsNoSuccess() {
        app.script.fail("a", 1);
        app.send("a").start(Swallowing.class, Swallow.class);
        assertThat(app.drained()).isEmpty();

        assertThat(app.send("a").drained()).containsExactly("a");
    }

    public static class Picky implements Deserializer<String> {
        static final Set<String> MENDED = ConcurrentHashMap.newKeySet();

        @Override
        public String deserialize(String topic, byte[] data) {
            if (data[0] == '?' && !MENDED.contains(topic)) {
                throw new SerializationException("unreadable");
            }
            return new String(data, UTF_8);
        }
    }

    static Stream<Arguments> readers() {
        return Stream.of(Plain.class, Grouped.class, Batch.class)
                .flatMap(listener -> Stream.of(arguments(listener, false), arguments(listener, true)));
    }

    @ParameterizedTest
    @MethodSource("readers")
    void aRecordThatCannotBeDeserialisedIsParkedAtOnceAndKeepsItsPlace(Class<?> listener, boolean wrapped) {
        app.with("spring.kafka.consumer.value-deserializer", wrapped ? ErrorHandlingDeserializer.class : Picky.class)
                .with(
                        "spring.kafka.consumer.properties[spring.deserializer.value.delegate.class]",
                        Picky.class.getName())
                .with("dedup.retry.back-off", "1h");

        app.sendWithKey("k", "a", "?", "b").send("c", "?last").start(listener);

        assertThat(app.drained()).containsExactly("a", "c");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD, Reason.FAILED);
        Picky.MENDED.add(app.name);
        assertThat(app.replayed()).containsSubsequence("a", "?", "b").hasSize(5);
        assertThat(app.send("?last").drained()).hasSize(5);
    }

    @Test
    void aRecordBehindOneThatTheOwnHandlerParksWithoutSeekingIsHeld() {
        app.with("spring.kafka.consumer.value-deserializer", ErrorHandlingDeserializer.class)
                .with(
                        "spring.kafka.consumer.properties[spring.deserializer.value.delegate.class]",
                        Picky.class.getName());

        assertThat(app.sendWithKey("k", "a", "?", "b")
                        .start(Plain.class, Recovering.class)
                        .drained())
                .containsExactly("a");
        assertThat(app.reasons()).containsExactly(Reason.FAILED, Reason.HELD);
    }

    public static class CyclicKeys implements Deserializer<Object> {
        @Override
        public Object deserialize(String topic, byte[] data) {
            List<Object> cycle = new ArrayList<>();
            cycle.add(cycle);
            return cycle;
        }
    }

    @Test
    void aKafkaKeyThatHasNoBytesParksItsRecordAndLosesNoOther() {
        app.with("spring.kafka.consumer.key-deserializer", CyclicKeys.class)
                .partitions(2)
                .sendWithKey("k", "a")
                .send(List.of(app.record(null, "b", "messageId", "b")))
                .start(Plain.class);

        assertThat(app.drained()).containsExactly("b");
        assertThat(app.reasons()).containsExactly(Reason.FAILED);
    }

    static class Converted extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(Order order) throws Exception {
            script.book(order.orderId());
        }
    }

    static class ConvertedBatch extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(List<Order> orders) throws Exception {
            for (Order order : orders) {
                script.book(order.orderId());
            }
        }
    }

    static class ConvertedMessages extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderId")
        public void on(List<Message<Order>> orders) throws Exception {
            for (Message<Order> order : orders) {
                script.book(order.getPayload().orderId());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Converted.class, ConvertedBatch.class, ConvertedMessages.class})
    void aRecordThatCannotBeConvertedIsParkedAtOnceAndItsPayloadIsNotLogged(Class<?> listener) throws IOException {
        String secret = "secret" + app.name;
        app.with("dedup.retry.back-off", "1h")
                .send("{\"orderId\":1,\"cents\":1}", secret, "{\"orderId\":2,\"cents\":1}");

        app.start(listener, JsonConverter.class, BatchConverter.class);

        assertThat(app.drained()).containsExactly("1", "2");
        assertThat(app.original(app.openCases().get(0)).value()).asString(UTF_8).isEqualTo(secret);
        // Spring's batch converter writes a warning of its own.
        if (listener != ConvertedBatch.class) {
            assertThat(new String(Files.readAllBytes(Path.of("target/test.log")), UTF_8))
                    .contains(app.name)
                    .doesNotContain(secret);
        }
    }

    static class BatchConverter {
        @Bean
        BatchMessageConverter batchConverter(RecordMessageConverter converter) {
            return new BatchMessagingMessageConverter(converter);
        }
    }
}
