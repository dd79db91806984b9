package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.ListenersPerTenant.Tenant;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Several listeners on one scope, and listeners that come and go. */
class SharedScopesTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    private final ListenersPerTenant tenants = new ListenersPerTenant(app);

    static class TwoTopics extends Listeners.Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "#{'${topic}'.toUpperCase()}", effects = TRANSACTIONAL)
        public void current(String value) throws Exception {
            script.book("current " + value);
        }

        @KafkaListener(topics = "${topic}-old", groupId = "${topic}-old")
        @Deduplicated(scope = "#{'${topic}'.toUpperCase()}", effects = TRANSACTIONAL)
        public void old(String value) throws Exception {
            script.book("old " + value);
        }
    }

    @Test
    void twoMethodsShareTheirKeysAndEachReplaysItsOwnCases() {
        String old = app.name + "-old";
        app.topics.create(old, 1);
        app.script.fail("old b", 5);
        app.with("dedup.scopes." + app.name.toUpperCase(Locale.ROOT) + ".across-topics", true)
                .send("a")
                .start(TwoTopics.class)
                .drained();

        tenants.send(old, "a", "b");
        tenants.awaitDrained(old);

        assertThat(app.replayed()).containsExactly("current a", "old b");
    }

    static class Disagreeing {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void one(String value) {}

        @KafkaListener(topics = "${topic}-other")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL, businessKey = "id")
        public void other(String value) {}
    }

    @Test
    void listenersThatDescribeAScopeDifferentlyAreRefused() {
        assertThatThrownBy(() -> app.start(Disagreeing.class))
                .hasMessageContaining("differs in effects and businessKey");
    }

    @Test
    void prototypesWithScopesOfTheirOwnKeepTheirKeysApartAndGetTheirSettings() {
        app.with("dedup.scopes.of-b.opened-later", true)
                .with("dedup.scopes.of-b.parallelism", 2)
                .start(Tenant.class);
        app.script.on(
                "b x", call -> assertThat(Thread.currentThread().getName()).startsWith("dedup-of-b-"));

        for (String name : List.of("a", "b")) {
            String topic = tenants.add(name, "of-" + name);
            tenants.send(topic, "x", "x");
            tenants.awaitDrained(topic);
        }

        assertThat(app.ledger()).containsExactly("a x", "b x");
    }

    @Test
    void aSecondGroupOnTheSameTopicIsRefusedAndTheFirstGoesOn() {
        app.start(Tenant.class);
        String topic = tenants.add("a", app.name);

        assertThatThrownBy(() -> tenants.add("b", app.name, topic, "another"))
                .hasStackTraceContaining("each would skip what the other has run");

        tenants.add("c", app.name, topic, topic);
        tenants.send(topic, "x", "x");
        tenants.awaitDrained(topic);
        assertThat(app.ledger()).hasSize(1);
    }

    @Test
    void aCaseWaitsForTheListenerOfItsTopicToBeMadeAnew() {
        app.start(Tenant.class);
        app.script.fail("a x", 5);
        tenants.send(tenants.add("a", app.name), "x");
        String other = tenants.add("b", app.name);
        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.FAILED));
        tenants.remove("a");

        replayAndAwaitTries();
        tenants.send(other, "y");
        tenants.awaitDrained(other);
        assertThat(app.ledger()).containsExactly("b y");

        tenants.add("a", app.name);
        eventually(() -> assertThat(app.ledger()).containsExactly("b y", "a x"));
    }

    @Test
    void aBeanThatIsMadeAnewOnAnotherGroupFindsTheOldKeys() {
        app.start(Tenant.class);
        String topic = tenants.add("a", app.name);
        tenants.send(topic, "x");
        tenants.awaitDrained(topic);

        tenants.remove("a");
        tenants.add("again", app.name, topic, app.name);
        tenants.send(topic, "y");

        eventually(() -> assertThat(app.ledger()).containsExactly("a x", "again y"));
    }

    @Test
    void theContextStartsAgainAfterAScopeHasComeAndGone() {
        app.start(Tenant.class);
        tenants.add("a", "gone");
        tenants.remove("a");
        String topic = tenants.add("b", app.name);

        app.context.stop();
        app.context.start();

        tenants.send(topic, "x");
        eventually(() -> assertThat(app.ledger()).containsExactly("b x"));
    }

    static class Renaming {
        @Bean
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> names() {
            return container -> container.setBeanName("renamed-" + container.getListenerId());
        }
    }

    @Test
    void aStoppedContainerKeepsItsScopeUntilItIsUnregistered() {
        app.start(Tenant.class, Renaming.class);
        String topic = tenants.add("a", app.name);
        MessageListenerContainer container =
                app.context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainer("a");

        container.stop();
        tenants.add("b", "other");
        container.start();
        tenants.send(topic, "x");
        tenants.awaitDrained(topic);

        assertThat(app.ledger()).containsExactly("a x");
        tenants.remove("a");
        tenants.add("c", "third");
        assertThatThrownBy(container::start).hasStackTraceContaining("Make its listener anew");
    }

    @Test
    void aSingletonDoesNotRunTheCaseOfAPrototypeThatIsYetToBeMade() {
        app.start(Listeners.Plain.class, Tenant.class);
        app.script.fail("a x", 5);
        tenants.send(tenants.add("a", app.name), "x");
        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.FAILED));
        app.stop();

        app.start(Listeners.Plain.class, Tenant.class);
        replayAndAwaitTries();

        assertThat(app.ledger()).isEmpty();
        tenants.add("a", app.name);
        eventually(() -> assertThat(app.ledger()).containsExactly("a x"));
    }

    private void replayAndAwaitTries() {
        app.operator().decide(app.openCases().get(0), Decision.REPLAY, "tester", "");
        Set<Long> dueTimes = new HashSet<>();
        eventually(() -> {
            dueTimes.add(app.db.number("SELECT due_ms FROM dedup_case"));
            assertThat(dueTimes.size() > 3 || !app.ledger().isEmpty())
                    .as("the worker has tried")
                    .isTrue();
        });
    }

    private DeduplicatedConsumer<String, String> consumer(
            KafkaConsumer<String, String> kafka, Map<String, Object> settings, int parallelism) {
        var consumer = DeduplicatedConsumer.around(kafka, settings)
                .scope(app.name, TRANSACTIONAL)
                .parallelism(parallelism)
                .build(
                        app.context.getBean(Deduplicator.class),
                        (record, connection) -> app.script.book(record.value()));
        kafka.subscribe(List.of(app.name), consumer.rebalanceListener());
        return consumer;
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void plainConsumersShareAScopeWhichOutlivesTheFirst(int parallelism) throws Exception {
        app.partitions(2).start(Listeners.JsonConverter.class);
        Map<String, Object> settings = app.consumerSettings();
        try (var staying = new KafkaConsumer<String, String>(settings)) {
            DeduplicatedConsumer<String, String> second;
            try (var leaving = new KafkaConsumer<String, String>(settings);
                    var first = consumer(leaving, settings, parallelism)) {
                second = consumer(staying, settings, parallelism);
                app.sendTo(0, "a");
                app.sendTo(1, "a");
                eventually(() -> {
                    first.poll(Duration.ofMillis(20));
                    second.poll(Duration.ofMillis(20));
                    assertThat(app.committed()).isEqualTo(2);
                });
            }
            app.script.fail("b", 5);
            app.sendTo(0, "b");
            app.sendTo(1, "a");
            eventually(() -> {
                second.poll(Duration.ofMillis(20));
                assertThat(app.committed()).isEqualTo(4);
            });

            assertThat(app.replayed()).containsExactly("a", "b");
            Map<String, Object> otherGroup = new HashMap<>(settings);
            otherGroup.put("group.id", "another");
            try (var rival = new KafkaConsumer<String, String>(otherGroup)) {
                assertThatThrownBy(() -> consumer(rival, otherGroup, parallelism))
                        .hasMessageContaining("each would skip");
            }
            second.close();
        }
    }
}
