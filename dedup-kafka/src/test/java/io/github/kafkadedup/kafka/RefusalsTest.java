package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.testing.TestDelivery;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.Order;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Servers;
import java.lang.annotation.RetentionPolicy;
import java.net.ConnectException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.ShareKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultShareConsumerFactory;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.RecordInterceptor;
import org.springframework.kafka.listener.adapter.DefaultBatchToRecordAdapter;
import org.springframework.messaging.Message;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Mono;

class RefusalsTest {
    @AutoClose
    private final App app = new App(DatabaseKind.H2).with("spring.kafka.listener.auto-startup", false);

    @java.lang.annotation.Retention(RetentionPolicy.RUNTIME)
    @interface Refused {
        String value();
    }

    @Refused("asynchronous")
    static class ReturnsFuture {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public CompletableFuture<Void> on(String value) {
            return CompletableFuture.completedFuture(null);
        }
    }

    @Refused("asynchronous")
    static class ReturnsMono {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public Mono<Void> on(String value) {
            return Mono.empty();
        }
    }

    @Refused("asynchronous")
    static class RunsAsync {
        @Async
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("a retry around the method")
    static class RetriesInside {
        @org.springframework.resilience.annotation.Retryable
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("Remove private, static and final")
    static class IsFinal {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public final void on(String value) {}
    }

    @Refused("Add @KafkaListener")
    static class IsNoListener {
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("no listener container was registered")
    static class HandlerWithoutListener {
        @KafkaHandler
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("Take an Acknowledgment instead")
    static class TakesConsumer {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value, Consumer<?, ?> consumer) {}
    }

    @Refused("Return a class, a record or an interface of your own")
    static class ReturnsMessage {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public Message<String> on(Message<String> value) {
            return value;
        }
    }

    @Refused("Return void")
    static class BatchReplies {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public List<String> on(List<String> values) {
            return values;
        }
    }

    @Refused("must come as a List")
    static class BatchAsArray {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String[] values) {}
    }

    @Refused("propagation REQUIRED")
    static class NewTransaction {
        @Transactional(propagation = Propagation.REQUIRES_NEW)
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("cannot be evaluated")
    static class BadExpression {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "#{__listener.missing}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("no name for a scope")
    static class BadScope {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "a b", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("already belongs to")
    static class SharedScope {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void onAgain(String value) {}
    }

    @Refused("no public property 'orderid'")
    static class MisspeltKey {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "orderid")
        public void on(Order order) {}
    }

    @Refused("retryOn is for EXTERNAL")
    static class RetryOnTransactional {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, retryOn = ConnectException.class)
        public void on(String value) {}
    }

    @Refused("cannot prove")
    static class RetryOnAnything {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = Exception.class)
        public void on(String value) {}
    }

    @Refused("Verdict ask(String)")
    static class NoReconciler {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, reconciler = "ask")
        public void on(String value) {}
    }

    @Refused("compared by its bytes")
    static class IgnoresInAvro {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, ignore = "sentAt")
        public void on(org.apache.avro.generic.GenericRecord value) {}
    }

    @Refused("its own compensation topic")
    static class ReadsItsCompensation {
        @KafkaListener(topicPattern = "${topic}.*")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}
    }

    @Refused("groupCommit does not go with EXTERNAL")
    static class ExternalGroups {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, groupCommit = true)
        public void on(String value) {}
    }

    @Refused("groupCommit does not go with retry topics")
    static class GroupsWithRetryTopics {
        @RetryableTopic(autoCreateTopics = "false")
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public void on(String value) {}
    }

    @Refused("parallelism does not go with a batch listener")
    static class ParallelBatches {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 2)
        public void on(List<String> values) {}
    }

    @Refused("parallelism does not go with groupCommit")
    static class ParallelGroups {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true, parallelism = 2)
        public void on(String value) {}
    }

    @Refused("parallelism does not go with retry topics")
    static class ParallelWithRetryTopics {
        @RetryableTopic(autoCreateTopics = "false")
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 2)
        public void on(String value) {}
    }

    @Refused("must be from 1 to")
    static class NoLanes {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, parallelism = 0)
        public void on(String value) {}
    }

    @Refused("Put one @Deduplicated on the class")
    @KafkaListener(topics = "${topic}")
    static class ParallelHandlers {
        @KafkaHandler
        @Deduplicated(scope = "${topic}-a", effects = TRANSACTIONAL, parallelism = 2)
        public void on(String value) {}

        @KafkaHandler
        @Deduplicated(scope = "${topic}-b", effects = TRANSACTIONAL)
        public void on(Long value) {}
    }

    @Test
    void parallelismIsRefusedWithKafkaTransactions() {
        assertThatThrownBy(() -> app.with("spring.kafka.producer.transaction-id-prefix", "t")
                        .start(ParallelTest.Rows.class))
                .hasMessageContaining("parallelism does not go with Kafka transactions");
    }

    static Stream<Class<?>> refused() {
        return Stream.of(RefusalsTest.class.getDeclaredClasses())
                .filter(type -> type.isAnnotationPresent(Refused.class));
    }

    @ParameterizedTest
    @MethodSource("refused")
    void aMistakeInAListenerStopsStartUpWithItsNameAndTheFix(Class<?> listener) {
        assertThatThrownBy(() -> app.start(listener))
                .hasStackTraceContaining(listener.getSimpleName() + ".on")
                .hasStackTraceContaining(listener.getAnnotation(Refused.class).value());
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "spring.kafka.consumer.enable-auto-commit|true|Plain.on cannot be deduplicated: with enable.auto.commit",
                "spring.kafka.listener.async-acks|true|asyncAcks",
                "dedup.lock.type|redis|Add spring-boot-starter-data-redis",
                "dedup.leese|1s|dedup.leese",
                "dedup.lease|30|needs a unit",
                "dedup.scopes.chrage.lease|1m|settings for [chrage]",
                "dedup.jdbc.schema|a.b|is no name for the tables' schema"
            })
    void aMistakeInASettingStopsStartUp(String property, String value, String message) {
        app.hasRedis = false;
        assertThatThrownBy(() -> app.with(property, value).start(Plain.class)).hasStackTraceContaining(message);
    }

    @Test
    void missingTablesStopStartUp() {
        try (App alone = new App(DatabaseKind.H2).with("dedup.jdbc.initialize-schema", "never")) {
            assertThatThrownBy(() -> alone.start(Plain.class)).hasStackTraceContaining("dedup_scope is missing");
        }
    }

    static class Intercepting {
        @Bean
        RecordInterceptor<Object, Object> interceptor() {
            return (record, consumer) -> record;
        }
    }

    @Refused("Annotate each of them")
    @KafkaListener(topics = "${topic}")
    static class PartlyAnnotated {
        @KafkaHandler
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) {}

        @KafkaHandler(isDefault = true)
        public void other(Object value) {}
    }

    @Refused("STEPS does not go with a batch listener")
    static class BatchWithSteps {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(List<String> values) {}
    }

    @Refused("groupCommit does not go with STEPS")
    static class GroupWithSteps {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, groupCommit = true)
        public void on(String value) {}
    }

    @Refused("each step has its own retryOn")
    static class StepsWithRetryOn {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS, retryOn = java.net.ConnectException.class)
        public void on(String value) {}
    }

    @Refused("groupCommit does not go with a batch listener")
    static class BatchGroups {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
        public void on(List<String> values) {}
    }

    @Refused("groupCommit does not go with a class-level listener")
    @KafkaListener(topics = "${topic}")
    @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, groupCommit = true)
    static class ClassLevelGroups {
        @KafkaHandler
        public void on(String value) {}
    }

    static class Adapting {
        @Bean
        ConcurrentKafkaListenerContainerFactory<Object, Object> kafkaListenerContainerFactory(
                ConsumerFactory<Object, Object> consumers) {
            var factory = new ConcurrentKafkaListenerContainerFactory<Object, Object>();
            factory.setConsumerFactory(consumers);
            factory.setBatchToRecordAdapter(new DefaultBatchToRecordAdapter<>());
            return factory;
        }
    }

    @Test
    void aBatchIsRefusedWithARecordAdapterOrKafkaTransactions() {
        assertThatThrownBy(() -> app.start(Listeners.Batch.class, Adapting.class))
                .hasMessageContaining("BatchToRecordAdapter");
        assertThatThrownBy(() -> app.with("spring.kafka.producer.transaction-id-prefix", "t")
                        .start(Listeners.Batch.class))
                .hasMessageContaining("Kafka transaction");
    }

    @Test
    void groupCommitIsRefusedWithARecordInterceptorOrKafkaTransactions() {
        assertThatThrownBy(() -> app.start(Grouped.class, Intercepting.class))
                .hasMessageContaining("RecordInterceptor");
        assertThatThrownBy(() -> app.with("spring.kafka.producer.transaction-id-prefix", "t")
                        .start(Grouped.class))
                .hasMessageContaining("Kafka transactions");
    }

    static class DatabaseTransactionInContainer {
        @Bean
        @SuppressWarnings({"deprecation", "removal"})
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> customizer(
                PlatformTransactionManager manager) {
            return container -> container.getContainerProperties().setTransactionManager(manager);
        }
    }

    @Test
    void aDatabaseTransactionManagerOnTheContainerIsRefused() {
        assertThatThrownBy(() -> app.start(Plain.class, DatabaseTransactionInContainer.class))
                .hasMessageContaining("container's transaction manager");
    }

    static class Sharing {
        @Bean
        ShareKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory() {
            return new ShareKafkaListenerContainerFactory<>(
                    new DefaultShareConsumerFactory<>(Map.of("bootstrap.servers", Servers.kafka())));
        }
    }

    @Test
    void aShareConsumerIsRefused() {
        assertThatThrownBy(() -> app.start(Plain.class, Sharing.class))
                .hasMessageContainingAll("Plain.on", "share consumer");
    }

    @Test
    void callingAListenerPastItsContainerIsRefusedInsteadOfRunningUnprotected() {
        app.start(Plain.class);

        assertThatThrownBy(() -> app.context.getBean(Plain.class).on("a"))
                .hasMessageContainingAll("only its listener container", "TestDelivery");
    }

    @Test
    void aTestCanCallAListenersBean() throws Exception {
        app.start(Plain.class);

        new TestDelivery().run(() -> app.context.getBean(Plain.class).on("a"));

        assertThat(app.ledger()).containsExactly("a");
    }
}
