package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Order;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.Servers;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.kafka.autoconfigure.DefaultKafkaProducerFactoryCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.DltHandler;
import org.springframework.kafka.annotation.KafkaHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.ConsumerSeekAware;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.util.backoff.FixedBackOff;

class ShapesTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    static class Retrying extends Scripted {
        @RetryableTopic(attempts = "2", backOff = @org.springframework.kafka.annotation.BackOff(delay = 100))
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value);
        }

        @DltHandler
        public void dead(String value) throws Exception {
            script.book("dead " + value);
        }
    }

    @Test
    void aRetriedRecordAndItsCopyHaveOneEffectAndDeadLettersStillArrive() {
        app.script.fail("copied", 1);
        app.script.fail("hopeless", 1000);

        app.sendWithKey("k", "copied", "copied", "hopeless").start(Retrying.class);

        eventually(() -> assertThat(app.ledger()).containsExactly("copied", "dead hopeless"));
        assertThat(app.script.count("copied")).isEqualTo(2);
    }

    @Test
    void aRecordWithoutAnIdKeepsItsFirstPositionThroughTheRetryTopicWhateverItsHeadersSay() {
        app.script.fail("a", 1);
        app.send(List.of(app.record(
                        null, "a", KafkaHeaders.ORIGINAL_TOPIC, "foreign", "dedup-first-position", "foreign/0/0/0")))
                .start(Retrying.class);
        eventually(() -> assertThat(app.ledger()).containsExactly("a"));

        app.rewindAndStart(Retrying.class);

        assertThat(app.drained()).containsExactly("a");
    }

    public record Refund(long orderId) {}

    @KafkaListener(topics = "${topic}")
    @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
    static class OneScope extends Scripted {
        @KafkaHandler
        public void order(Order order) throws Exception {
            script.book("order " + order.orderId());
        }

        @KafkaHandler
        public void refund(Refund refund) throws Exception {
            script.book("refund " + refund.orderId());
        }
    }

    @KafkaListener(topics = "${topic}")
    static class ScopeForEach extends Scripted {
        @KafkaHandler
        @Deduplicated(scope = "${topic}.order", effects = TRANSACTIONAL, businessKey = "orderId")
        public void order(Order order) throws Exception {
            script.book("order " + order.orderId());
        }

        @KafkaHandler
        @Deduplicated(scope = "${topic}.refund", effects = TRANSACTIONAL, businessKey = "orderId")
        public void refund(Refund refund) throws Exception {
            script.book("refund " + refund.orderId());
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {OneScope.class, ScopeForEach.class})
    void classLevelListenersDeduplicateAndReplayIntoTheRightHandler(Class<?> listener) {
        app.with("spring.kafka.consumer.value-deserializer", JacksonJsonDeserializer.class)
                .with("spring.kafka.consumer.properties[spring.json.trusted.packages]", "*");
        app.script.fail("refund 1", 5);
        app.send(Stream.of(Order.class, Order.class, Refund.class)
                .map(type -> app.record(
                        null, "{\"orderId\":1,\"cents\":1}", "__TypeId__", type.getName(), "messageId", type.getName()))
                .toList());

        assertThat(app.start(listener).drained()).containsExactly("order 1");
        assertThat(app.replayed()).containsExactly("order 1", "refund 1");
    }

    static class Replying extends Scripted {
        @KafkaListener(topics = "${topic}")
        @SendTo("${topic}-replies")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public String on(String value) throws Exception {
            script.book(value);
            return value + " call " + script.count(value);
        }
    }

    static class ReplyingInGroups extends Scripted {
        @KafkaListener(topics = "${topic}")
        @SendTo("${topic}-replies")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public List<String> on(String value) throws Exception {
            script.book(value);
            return List.of(value + " call " + script.count(value));
        }
    }

    private List<String> replies(int count) {
        return app.awaitRecords(app.name + "-replies", count).stream()
                .map(reply -> new String(reply.value(), UTF_8))
                .toList();
    }

    @ParameterizedTest
    @ValueSource(classes = {Replying.class, ReplyingInGroups.class})
    void aDuplicateSendsTheStoredReplyAgainAndNoReplyGetsAheadOfItsCommit(Class<?> listener) {
        app.topics.create(app.name + "-replies", 1);
        app.script.on("a", call -> {
            if (call == 1) {
                app.faults.cutAtNextCommit(false);
            }
        });

        app.send("a", "a").start(listener);

        assertThat(replies(2)).containsExactly("a call 2", "a call 2");
        assertThat(app.ledger()).containsExactly("a");
    }

    private void useKafkaTransactions() {
        app.with("spring.kafka.producer.transaction-id-prefix", app.name).topics.create(app.name + "-replies", 1);
    }

    /** Aborts the first Kafka transaction that has a reply, after the database has committed. */
    static class FailingFirstSend {
        @Bean
        DefaultKafkaProducerFactoryCustomizer failFirstCommit() {
            AtomicBoolean first = new AtomicBoolean(true);
            return factory -> failFirstCommit(factory, first);
        }

        @SuppressWarnings("unchecked")
        private static <K, V> void failFirstCommit(DefaultKafkaProducerFactory<K, V> factory, AtomicBoolean first) {
            factory.addPostProcessor(producer -> {
                org.springframework.aop.framework.ProxyFactory proxy =
                        new org.springframework.aop.framework.ProxyFactory(producer);
                AtomicBoolean sent = new AtomicBoolean();
                proxy.addAdvice((MethodInterceptor) call -> {
                    sent.compareAndSet(false, call.getMethod().getName().equals("send"));
                    if (call.getMethod().getName().equals("commitTransaction")
                            && sent.get()
                            && first.getAndSet(false)) {
                        producer.flush();
                        producer.abortTransaction();
                        throw new KafkaException("The transaction was aborted");
                    }
                    return call.proceed();
                });
                return (Producer<K, V>) proxy.getProxy();
            });
        }
    }

    @Test
    void whenTheKafkaTransactionAbortsAfterTheDatabaseCommittedTheStoredReplyIsSent() {
        useKafkaTransactions();

        app.send("a").start(Replying.class, FailingFirstSend.class);

        assertThat(app.drained()).containsExactly("a");
        assertThat(replies(1)).containsExactly("a call 1");
        assertThat(app.topics.endOffsets(app.name + "-replies").values()).allMatch(end -> end > 2);
    }

    static class Sending extends Scripted {
        @Autowired
        KafkaTemplate<String, String> template;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class)
        public void on(ConsumerRecord<String, String> record) throws Exception {
            template.send(record.topic() + "-replies", record.value()).join();
            script.book(record.value());
        }
    }

    @Test
    void underKafkaTransactionsNoFailedOrDoubtfulAttemptsSendsCommitAndAReplaysDo() {
        useKafkaTransactions();
        app.script.fail("refused", 5, new ConnectException());
        app.script.fail("doubtful", 1, new SocketTimeoutException());

        app.send("refused", "doubtful", "fine", "fine").start(Sending.class);

        assertThat(app.drained()).containsExactly("fine");
        assertThat(replies(1)).containsExactly("fine");
        app.operator().decide(app.openCases().get(1), Decision.DISCARD, "tester", "");
        assertThat(app.replayed()).containsExactly("fine", "refused");
        assertThat(replies(2)).containsExactly("fine", "refused");
    }

    static class OwnRollbackProcessor {
        @Bean
        AfterRollbackProcessor<Object, Object> afterRollback(ParkingRecoverer recoverer) {
            return new DefaultAfterRollbackProcessor<>(recoverer, new FixedBackOff(0, 1));
        }
    }

    @Test
    void anOwnAfterRollbackProcessorCountsFailuresButNotDeferrals() {
        useKafkaTransactions();
        app.script.fail("bad", 1000);
        app.script.fail("deferred", 4, new SQLException("deadlock", "40P01"));

        app.send("bad", "deferred", "fine").start(Plain.class, OwnRollbackProcessor.class);

        assertThat(app.drained()).containsExactly("deferred", "fine");
        assertThat(app.script.count("bad")).isEqualTo(2);
        assertThat(app.reasons()).containsExactly(Reason.FAILED);
    }

    public static class MarkingInterceptor implements ConsumerInterceptor<String, String> {

        @Override
        public ConsumerRecords<String, String> onConsume(ConsumerRecords<String, String> records) {
            records.forEach(record -> record.headers().add("seen", new byte[] {1}));
            return records;
        }

        @Override
        public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

        @Override
        public void configure(Map<String, ?> configs) {}

        @Override
        public void close() {}
    }

    static class OwnFactory {
        @Bean
        ConcurrentKafkaListenerContainerFactory<String, String> ownFactory() {
            var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(
                    Map.of(
                            "bootstrap.servers",
                            Servers.kafka(),
                            "auto.offset.reset",
                            "earliest",
                            "fetch.max.wait.ms",
                            50,
                            "interceptor.classes",
                            List.of(MarkingInterceptor.class)),
                    new StringDeserializer(),
                    new StringDeserializer()));
            factory.setRecordInterceptor((record, consumer) -> {
                record.headers().add("tenant", "acme".getBytes(UTF_8));
                return record;
            });
            factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.RECORD);
            return factory;
        }
    }

    static class OnOwnFactory extends Scripted implements ConsumerSeekAware {
        @KafkaListener(topics = "${topic}", groupId = "${topic}", containerFactory = "ownFactory")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = {"#header('tenant')", "#messageId"})
        public void on(
                String value,
                @Header("tenant") String tenant,
                @Header("seen") byte[] seen,
                @Header(KafkaHeaders.GROUP_ID) String group)
                throws Exception {
            script.book(tenant + " " + value);
        }

        @Override
        public void onPartitionsAssigned(Map<TopicPartition, Long> assignments, ConsumerSeekCallback seeks) {
            assignments.keySet().forEach(partition -> seeks.seek(partition.topic(), partition.partition(), 1));
        }
    }

    @Test
    void theApplicationsOwnFactoryInterceptorsAndSeeksKeepWorkingAlsoInAReplay() {
        app.script.fail("acme b", 5);

        app.send("sought past", "a", "a", "b").start(OnOwnFactory.class, OwnFactory.class);

        assertThat(app.drained()).containsExactly("acme a");
        assertThat(app.replayed()).containsExactly("acme a", "acme b");
    }
}
