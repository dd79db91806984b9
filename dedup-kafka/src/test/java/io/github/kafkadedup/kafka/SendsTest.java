package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.External;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Partitioner;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.serialization.LongSerializer;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.core.RoutingKafkaTemplate;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.requestreply.ReplyingKafkaTemplate;
import org.springframework.kafka.support.SendResult;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;

/** What becomes of a {@code KafkaTemplate.send} in deduplicated work. {@link OutboxTest} has the relay's side. */
class SendsTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    private final String out = app.name + "-out";

    @BeforeEach
    void createTopic() {
        app.topics.create(out, 1);
    }

    private List<String> values(int count) {
        app.awaitEmptyOutbox();
        return App.values(app.awaitRecords(out, count));
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void aRollbackSendsNothingAndACommitSendsOnce(Class<?> listener) {
        app.start(listener);
        for (String value : List.of("a", "fails once", "b")) {
            app.script.on(value, call -> {
                app.kafka().send(out, "k", value).join();
                if (value.equals("fails once") && call == 1) {
                    throw new IOException();
                }
            });
        }

        assertThat(app.sendWithKey("k", "a", "fails once", "b", "a").drained()).hasSize(3);

        assertThat(values(3)).containsExactly("a", "fails once", "b");
    }

    @Test
    void itsFutureCompletesAtOnceWithNoOffsetAndNothingIsSentBeforeTheCommit() {
        app.start(Plain.class).script.on("a", call -> {
            SendResult<Object, Object> sent = app.kafka().send(out, "event").getNow(null);
            app.kafka().flush();
            app.script.book(sent.getRecordMetadata().hasOffset() + " "
                    + app.topics.read(out).size());
        });

        assertThat(app.send("a").drained()).containsExactly("a", "false 0");
        assertThat(values(1)).containsExactly("event");
    }

    @Test
    void withTheOutboxOffASendGoesOutAtOnce() {
        app.with("dedup.scopes." + app.name + ".outbox", false)
                .start(Plain.class)
                .script
                .on(
                        "a",
                        call -> app.script.book(app.kafka()
                                .send(out, "event")
                                .join()
                                .getRecordMetadata()
                                .offset()));

        assertThat(app.send("a").drained()).containsExactly("a", "0");
    }

    @Test
    void eachSendGetsAnIdOfItsOwnUnlessItsSenderGaveItOne() {
        app.start(Plain.class).script.on("a", call -> {
            ProducerRecord<Object, Object> twice = new ProducerRecord<>(out, "k", "twice");
            app.kafka().send(twice).join();
            app.kafka().send(twice).join();
            for (String id : List.of("a", "chosen")) {
                ProducerRecord<Object, Object> record = new ProducerRecord<>(out, 0, 1234L, "k", id);
                record.headers().add("messageId", id.getBytes(UTF_8)).add("other", null);
                app.kafka().send(record).join();
            }
        });

        app.send("a").drained();

        List<ConsumerRecord<byte[], byte[]>> sent = app.awaitRecords(out, 4);
        assertThat(sent)
                .extracting(record -> App.header(record, "messageId"))
                .doesNotHaveDuplicates()
                .doesNotContain("a")
                .endsWith("chosen");
        assertThat(sent.get(2).headers().headers("messageId")).hasSize(1);
        assertThat(sent.get(3).timestamp()).isEqualTo(1234L);
        assertThat(sent.get(3).headers().lastHeader("other").value()).isNull();
    }

    @Test
    void aRecordThatIsTooLargeOrCannotBeWrittenFailsAtSend() {
        app.start(Plain.class).script.on("a", call -> {
            assertThatThrownBy(() -> app.kafka().send(out, "x".repeat(1 << 20)).join())
                    .hasCauseInstanceOf(RecordTooLargeException.class);
            assertThatThrownBy(() -> app.kafka().send("no topic'", "x").join())
                    .hasRootCauseMessage("'no topic'' is no topic name");
            assertThatThrownBy(() -> app.kafka().send(out, 7).join()).isInstanceOf(ClassCastException.class);
            app.kafka().send(out, "x".repeat(900_000)).join();
            app.kafka().send(out, "k", null).join();
        });

        assertThat(app.send("a").drained()).containsExactly("a");

        assertThat(app.awaitRecords(out, 2))
                .extracting(ConsumerRecord::serializedValueSize)
                .containsExactly(900_000, -1);
    }

    @Test
    void sendsFollowSavepointsAndTheTransactionsOwnCallbacks() {
        app.start(Plain.class).script.on("a", call -> {
            app.kafka().send(out, "k", "before").join();
            TransactionTemplate nested = new TransactionTemplate(app.context.getBean(PlatformTransactionManager.class));
            nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);
            nested.executeWithoutResult(status -> {
                app.kafka().send(out, "k", "rolled back").join();
                status.setRollbackOnly();
            });
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    app.kafka().send(out, "k", "on the way " + call).join();
                    Assert.state(call > 1, "failing on purpose");
                }

                @Override
                public void afterCommit() {
                    app.kafka().send(out, "afterwards").join();
                }
            });
        });

        app.send("a").drained();

        assertThat(values(3)).containsExactlyInAnyOrder("before", "on the way 2", "afterwards");
    }

    @Test
    void aSendInATransactionOfItsOwnCommitsOrRollsBackWithThat() {
        app.start(Plain.class).script.on("a", call -> {
            TransactionTemplate own = new TransactionTemplate(app.context.getBean(PlatformTransactionManager.class));
            own.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
            app.kafka().send(out, "k", "outer " + call).join();
            own.executeWithoutResult(status -> {
                app.kafka().send(out, "k", "inner " + call).join();
                if (call == 2) {
                    status.setRollbackOnly();
                }
            });
            Assert.state(call > 1, "failing on purpose");
        });

        app.send("a").drained();

        assertThat(values(2)).containsExactly("inner 1", "outer 2");
    }

    static class UnusualTemplates {
        @Bean
        KafkaTemplate<?, ?> mocked() {
            return new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(Map.of())) {
                @Override
                public ProducerFactory<Object, Object> getProducerFactory() {
                    return null;
                }
            };
        }

        @Bean
        @org.springframework.context.annotation.Scope("prototype")
        KafkaTemplate<?, ?> forOneTenant() {
            return new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(Map.of(
                    "bootstrap.servers", "127.0.0.1:" + Loopback.freeAddress().getPort())));
        }
    }

    @Test
    void templatesThatNeverSendInTheWorkStopNothing() {
        app.start(Plain.class, UnusualTemplates.class);

        assertThat(app.context.getBean("forOneTenant")).isNotSameAs(app.context.getBean("forOneTenant"));
        assertThat(app.send("a").drained()).containsExactly("a");
    }

    @Test
    @SuppressWarnings("unchecked")
    void aCopyOfATemplateIsRelayedWithItsOwnLimits() {
        String large = out + "-large";
        app.topics.create(large, 1, Map.of("max.message.bytes", "5000000"));
        app.start(Plain.class);
        KafkaTemplate<Object, Object> copy =
                new KafkaTemplate<>(app.context.getBean(ProducerFactory.class), Map.of("max.request.size", 5_000_000));
        app.script.on("a", call -> copy.send(large, "x".repeat(2_000_000)).join());

        app.send("a").drained();

        assertThat(app.awaitRecords(large, 1).get(0).serializedValueSize()).isEqualTo(2_000_000);
        copy.destroy();
    }

    public static class ByLength implements Partitioner {
        @Override
        public int partition(
                String topic, Object key, byte[] keyBytes, Object value, byte[] valueBytes, Cluster cluster) {
            return ((String) key).length() % cluster.partitionCountForTopic(topic);
        }

        @Override
        public void configure(Map<String, ?> configs) {}

        @Override
        public void close() {}
    }

    public static class Shouting implements ProducerInterceptor<String, String> {
        @Override
        public ProducerRecord<String, String> onSend(ProducerRecord<String, String> record) {
            return new ProducerRecord<>(record.topic(), record.key(), record.value() + "!");
        }

        @Override
        public void configure(Map<String, ?> configs) {}

        @Override
        public void close() {}
    }

    @Test
    void theProducersInterceptorsAndPartitionerSeeTheObjectsOnce() {
        String wide = out + "-wide";
        app.topics.create(wide, 3);
        app.with("spring.kafka.producer.properties[partitioner.class]", ByLength.class.getName())
                .with("spring.kafka.producer.properties[interceptor.classes]", Shouting.class.getName())
                .start(Plain.class)
                .script
                .on(
                        "a",
                        call -> Stream.of("1", "22", "333")
                                .forEach(key -> app.kafka().send(wide, key, key).join()));

        app.send("a").drained();

        assertThat(app.awaitRecords(wide, 3))
                .extracting(record -> record.partition() + " " + new String(record.value(), UTF_8))
                .containsExactlyInAnyOrder("1 1!", "2 22!", "0 333!");
    }

    static class MoreTemplates {
        private static DefaultKafkaProducerFactory<Object, Object> factory(Serializer<Object> values) {
            return new DefaultKafkaProducerFactory<>(
                    Map.of("bootstrap.servers", Servers.kafka(), "key.serializer", StringSerializer.class),
                    null,
                    values);
        }

        @Bean
        KafkaTemplate<Object, Object> withItsOwnFactory() {
            return new KafkaTemplate<>(factory((topic, value) -> ("own " + value).getBytes(UTF_8)));
        }

        @Bean
        RoutingKafkaTemplate routing() {
            return new RoutingKafkaTemplate(
                    Map.of(Pattern.compile(".*"), factory((topic, value) -> ("routed " + value).getBytes(UTF_8))));
        }
    }

    @Test
    @SuppressWarnings("unchecked")
    void eachKindOfTemplateIsCaughtWithItsOwnSerializerAndAllKeepOneOrder() {
        app.start(Plain.class, MoreTemplates.class);
        KafkaTemplate<Object, Object> copy = new KafkaTemplate<>(
                app.context.getBean(ProducerFactory.class), Map.of("value.serializer", LongSerializer.class));
        app.script.on("a", call -> {
            app.context
                    .getBean("withItsOwnFactory", KafkaTemplate.class)
                    .send(out, "k", call)
                    .join();
            app.context.getBean(RoutingKafkaTemplate.class).send(out, "k", call).join();
            copy.send(out, "k", 0x3030303030303030L + call).join();
            Assert.state(call > 1, "failing on purpose");
        });

        app.send("a").drained();

        assertThat(values(3)).containsExactly("own 2", "routed 2", "00000002");
        copy.destroy();
    }

    @Test
    @SuppressWarnings("unchecked")
    void aRequestThatWaitsForItsReplyIsNeverStored() {
        app.start(Plain.class);
        ContainerProperties replies = new ContainerProperties(out);
        replies.setGroupId(out);
        // The request comes back as its own reply.
        var asking = new ReplyingKafkaTemplate<String, String, String>(
                app.context.getBean(ProducerFactory.class),
                new KafkaMessageListenerContainer<String, String>(app.context.getBean(ConsumerFactory.class), replies));
        asking.setDefaultReplyTimeout(Duration.ofSeconds(60));
        asking.start();
        app.script.on(
                "a",
                call -> app.script.book(asking.sendAndReceive(new ProducerRecord<>(out, "question"))
                        .get()
                        .value()));

        assertThat(app.send("a").drained()).containsExactly("a", "question");
        asking.stop();
    }

    @Test
    void externalWorkSendsAtOnceAndSucceedsOnlyWhenTheBrokerHasConfirmed() {
        String small = out + "-small";
        app.topics.create(small, 1, Map.of("max.message.bytes", "500"));
        app.start(External.class);
        app.script.on(
                "confirmed",
                call -> app.script.book(app.kafka()
                        .send(out, "event")
                        .join()
                        .getRecordMetadata()
                        .offset()));
        app.script.on("rejected", call -> {
            var unused = app.kafka().send(small, "x".repeat(1000));
        });

        assertThat(app.send("confirmed", "rejected").drained()).containsExactly("confirmed", "0");

        assertThat(app.openCases()).singleElement().satisfies(parked -> {
            assertThat(parked.reason()).isEqualTo(Reason.UNKNOWN);
            assertThat(parked.error()).contains("has not confirmed a send", "RecordTooLargeException");
        });
    }

    static class Stepped extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    @Test
    void aStepsSendGoesOutAtOnceAndIsInDoubtUnlessTheBrokerConfirmsIt() {
        String small = out + "-small";
        app.topics.create(small, 1, Map.of("max.message.bytes", "500"));
        app.start(Stepped.class).script.on("a", call -> {
            Step.named("confirmed")
                    .run(key -> app.kafka().send(out, "in a step").join());
            app.kafka().send(out, "rolled back").join();
            Step.named("rejected").run(key -> {
                var unused = app.kafka().send(small, "x".repeat(1000));
            });
        });

        assertThat(app.send("a").drained()).isEmpty();

        assertThat(values(1)).containsExactly("in a step");
        assertThat(App.header(app.awaitRecords(app.name + ".compensation", 1).get(0), CompensationHeaders.STEP))
                .isEqualTo("rejected");
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, External.class})
    void underKafkaTransactionsASendCommitsWithTheDatabase(Class<?> listener) {
        app.with("spring.kafka.producer.transaction-id-prefix", app.name)
                .start(listener)
                .script
                .on("a", call -> {
                    app.kafka().send(out, "k", "event").join();
                    app.script.book(app.topics.endOffsets(out).values());
                    try {
                        app.kafka().executeInTransaction(own -> {
                            own.send(out, "k", "aborted").join();
                            throw new IllegalArgumentException();
                        });
                    } catch (IllegalArgumentException expected) {
                        app.script.book("aborted");
                    }
                });

        app.send("a");

        eventually(() -> assertThat(app.ledger()).containsExactly("a", "[0]", "aborted"));
        assertThat(values(1)).containsExactly("event");
    }

    @Test
    void underKafkaTransactionsAStepsSendOutlivesTheRollbackOfItsWork() {
        app.with("spring.kafka.producer.transaction-id-prefix", app.name)
                .start(Stepped.class)
                .script
                .on("a", call -> {
                    Step.named("plain")
                            .run(key -> app.kafka().send(out, "plain").join());
                    Step.named("own")
                            .run(key -> app.kafka()
                                    .executeInTransaction(
                                            own -> own.send(out, "in its own").join()));
                    Assert.state(call > 1, "failing on purpose");
                });

        app.send("a");

        eventually(() -> assertThat(app.ledger()).containsExactly("a"));
        assertThat(values(2)).containsExactly("plain", "in its own");
    }

    @Test
    void aDirectCallStoresItsSendsToo() throws Exception {
        Scope calls = app.start(Plain.class)
                .context
                .getBean(Deduplicator.class)
                .scope("calls", TRANSACTIONAL)
                .open();

        assertThatThrownBy(() -> calls.key("a").run(() -> {
                    app.kafka().send(out, "rolled back").join();
                    throw new IOException();
                }))
                .isInstanceOf(IOException.class);
        calls.key("a").run(() -> app.kafka().send(out, "committed").join());

        assertThat(values(1)).containsExactly("committed");
    }

    static class Replying extends Scripted {
        volatile Verdict verdict = Verdict.cannotTell();

        @Autowired
        KafkaTemplate<Object, Object> kafka;

        @Value("${topic}-out")
        String out;

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        @SendTo("${topic}-out")
        public String on(String value) throws Exception {
            script.book(value);
            return "reply to " + value;
        }

        Verdict ask(String value) {
            kafka.send(out, "asked, " + verdict).join();
            return verdict;
        }

        public void say(Verdict verdict) {
            this.verdict = verdict;
        }
    }

    @Test
    void theReplyOfAReplayOutlivesADeathRightAfterItsCommit() {
        app.script.fail("a", 1, new ConnectException());
        app.with("dedup.retry.tries", 1).send("a").start(Replying.class).drained();
        app.stopRelays();

        assertThat(app.replayed()).containsExactly("a");
        assertThat(app.topics.read(out)).isEmpty();
        app.stop();
        app.faults.heal();
        app.start(Replying.class);

        assertThat(values(1)).containsExactly("reply to a");
    }

    @Test
    void happenedWithoutAResultLeavesTheCaseOfAListenerThatRepliesOpen() {
        app.script.fail("a", 1, new SocketTimeoutException());
        app.start(Replying.class).context.getBean(Replying.class).say(Verdict.happened());

        app.send("a");

        eventually(() -> assertThat(app.openCases()).singleElement().matches(Case::waitsForPerson));
        assertThat(app.operator().show(1).orElseThrow().history())
                .last()
                .matches(event -> event.note().contains("gives no result"));

        app.context.getBean(Replying.class).say(Verdict.happened("found"));
        app.replayed();
        assertThat(values(2)).containsExactlyInAnyOrder("asked, happened", "found");
    }

    @Test
    void aPlainConsumerGetsTheSameByWrappingItsProducer() {
        Map<String, Object> sending = Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "key.serializer",
                StringSerializer.class,
                "value.serializer",
                StringSerializer.class);
        Map<String, Object> reading = Map.of(
                "bootstrap.servers",
                Servers.kafka(),
                "group.id",
                app.name,
                "enable.auto.commit",
                false,
                "auto.offset.reset",
                "earliest",
                "isolation.level",
                "read_committed",
                "key.deserializer",
                StringDeserializer.class,
                "value.deserializer",
                StringDeserializer.class);
        Schema.create(app.dataSource);
        app.send("a", "a");
        AtomicInteger calls = new AtomicInteger();
        try (Deduplicator deduplicator = Deduplicator.builder(app.dataSource).build();
                Producer<String, String> events =
                        OutboxProducer.around(new KafkaProducer<>(sending), sending, "events", deduplicator);
                var kafka = new KafkaConsumer<String, String>(reading);
                var consumer = DeduplicatedConsumer.around(kafka, reading)
                        .scope(app.name, TRANSACTIONAL)
                        .build(deduplicator, (record, connection) -> {
                            assertThatThrownBy(() -> events.send(new ProducerRecord<>(out, "x".repeat(2 << 20))))
                                    .isInstanceOf(RecordTooLargeException.class);
                            events.send(new ProducerRecord<>(out, "call " + calls.incrementAndGet()))
                                    .get();
                            Assert.state(calls.get() > 1, "failing on purpose");
                        })) {
            kafka.subscribe(List.of(app.name));
            while (app.committed() < 2) {
                consumer.poll(Duration.ofMillis(100));
            }
        }

        assertThat(App.values(app.topics.read(out)))
                .as("what closing has waited for")
                .containsExactly("call 2");
    }
}
