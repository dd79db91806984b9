package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.test.Servers;
import java.sql.Connection;
import java.sql.Savepoint;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;

/** A send goes out if and only if its work, and any Kafka transaction around it, commits. */
class InnerTransactionsTest {
    @AutoClose
    private final App app = new App().with("dedup.retry.back-off", "10ms");

    private final String out = app.name + "-out";

    @BeforeEach
    void createTopic() {
        app.topics.create(out, 1);
    }

    private List<String> delivered() {
        app.send("a").drained();
        app.awaitEmptyOutbox();
        return App.values(app.topics.read(out));
    }

    /** Returns a template with Kafka transactions that the container does not use. */
    private KafkaTemplate<Object, Object> transactional(Class<?> listener) {
        return app.start(listener, KafkaTransactions.class).kafka();
    }

    static class KafkaTransactions {
        @Bean
        DefaultKafkaProducerFactory<Object, Object> producers(@Value("${topic}") String name) {
            var factory = new DefaultKafkaProducerFactory<>(Map.<String, Object>of(
                    "bootstrap.servers",
                    Servers.kafka(),
                    "key.serializer",
                    StringSerializer.class,
                    "value.serializer",
                    StringSerializer.class));
            factory.setTransactionIdPrefix(name);
            return factory;
        }
    }

    private static void sendInKafkaTransaction(KafkaTemplate<Object, Object> kafka, String topic, String value) {
        new TransactionTemplate(new KafkaTransactionManager<>(kafka.getProducerFactory()))
                .executeWithoutResult(status -> {
                    kafka.send(topic, "k", value).join();
                    if (value.equals("aborted")) {
                        status.setRollbackOnly();
                    }
                });
    }

    @ParameterizedTest
    @EnumSource
    void kafkasOwnManagerCanAbortASend(Effects effects) {
        var kafka = transactional(Listeners.with(effects));
        app.script.on(
                "a",
                call -> Stream.of("aborted", "committed").forEach(value -> sendInKafkaTransaction(kafka, out, value)));

        assertThat(delivered()).containsExactly("committed");
    }

    @Test
    void soItCanInAStepAndInAnInnerTransaction() {
        var kafka = transactional(Listeners.Stepped.class);
        TransactionTemplate inner =
                new TransactionTemplate(new JdbcTransactionManager(app.script.jdbc.getDataSource()));
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        app.script.on("a", call -> {
            Step.named("send").run(key -> sendInKafkaTransaction(kafka, out, "aborted"));
            inner.executeWithoutResult(status ->
                    Stream.of("aborted", "try " + call).forEach(value -> sendInKafkaTransaction(kafka, out, value)));
            Assert.state(call > 1, "failing on purpose");
        });

        assertThat(delivered()).containsExactly("try 1", "try 2");
    }

    @ParameterizedTest
    @ValueSource(strings = {"Kafka", "a second database", "reading only"})
    void workThatRollsBackSendsNothingFromAnotherTransaction(String of) {
        var kafka = of.equals("Kafka")
                ? transactional(Listeners.Plain.class)
                : app.start(Listeners.Plain.class).kafka();
        TransactionTemplate other = new TransactionTemplate(
                switch (of) {
                    case "Kafka" -> new KafkaTransactionManager<>(kafka.getProducerFactory());
                    case "reading only" -> new JdbcTransactionManager(app.script.jdbc.getDataSource());
                    default -> new JdbcTransactionManager(app.db.pool(pool -> {}));
                });
        other.setReadOnly(!of.equals("Kafka"));
        other.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        app.script.on("a", call -> {
            other.executeWithoutResult(status -> kafka.send(out, "try " + call).join());
            Assert.state(call > 2, "failing on purpose");
        });

        assertThat(delivered()).containsExactly("try 3");
    }

    @Test
    void aSendFollowsASavepointOfTheConnectionItself() {
        app.start(Listeners.Plain.class).script.on("a", call -> {
            Connection connection = DataSourceUtils.getConnection(app.script.jdbc.getDataSource());
            app.kafka().send(out, "k", "kept").join();
            Savepoint savepoint = connection.setSavepoint();
            app.kafka().send(out, "k", "taken back").join();
            connection.rollback(savepoint);
        });

        assertThat(delivered()).containsExactly("kept");
    }

    private void executeInTransaction() {
        app.kafka().send(out, "event").join();
    }

    @Test
    void aHelperWithTheNameOfTheTemplatesMethodIsNotTakenForIt() {
        app.with("spring.kafka.producer.transaction-id-prefix", app.name)
                .start(Listeners.External.class)
                .stopRelays();
        app.script.on("a", call -> executeInTransaction());

        app.send("a").drained();

        assertThat(app.operator().backlog(app.name).sends().waiting()).isOne();
    }

    @Test
    void theCaseOfWorkThatWaitsForAnAnswerSaysThatItsRequestNeverLeft() {
        app.start(Listeners.Plain.class).script.on("a", call -> {
            app.kafka().send(out, "request").join();
            new CompletableFuture<>().get(10, TimeUnit.MILLISECONDS);
        });

        assertThat(delivered()).isEmpty();
        assertThat(app.openCases().get(0).error())
                .contains("TimeoutException", "never delivered", "only after its commit");
    }

    @Test
    void aStoredSendHasTheTimeOfItsSend() {
        AtomicLong sent = new AtomicLong();
        app.start(Listeners.Plain.class).script.on("a", call -> {
            app.kafka().send(out, "early").join();
            sent.set(System.currentTimeMillis());
            eventually(() -> assertThat(System.currentTimeMillis()).isGreaterThan(sent.get()));
        });

        assertThat(delivered()).containsExactly("early");
        assertThat(app.topics.read(out).get(0).timestamp()).isBetween(sent.get() - 60_000, sent.get());
    }

    @Test
    void theFirstSendMayComeFromAThreadThatDoesNotSeeTheLibrary() throws Exception {
        app.start(Listeners.Plain.class);
        // The common pool's loader does not see into an executable jar.
        ClassLoader outsideTheJar = new ClassLoader(getClass().getClassLoader()) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (name.startsWith("io.github.kafkadedup")) {
                    throw new ClassNotFoundException(name);
                }
                return super.loadClass(name, resolve);
            }
        };
        FutureTask<?> send =
                new FutureTask<>(() -> app.kafka().send(out, "first").join());
        Thread thread = new Thread(send);
        thread.setContextClassLoader(outsideTheJar);
        thread.start();

        send.get();
        assertThat(App.values(app.topics.read(out))).containsExactly("first");
    }
}
