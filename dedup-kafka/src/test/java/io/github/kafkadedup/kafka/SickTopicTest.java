package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.KafkaBroker;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.junit.jupiter.api.Test;

/** Three brokers, of which one dies. */
class SickTopicTest {
    @Test
    void aTopicWithTooFewReplicasKeepsNoOtherWaiting() throws Exception {
        try (KafkaBroker first = KafkaBroker.start();
                Topics topics = new Topics(first.bootstrapServers());
                App app = listening(first, topics);
                KafkaBroker second = first.another(2);
                KafkaBroker third = first.another(3)) {
            Function<String, NewTopic> topic = name -> new NewTopic(name, Map.of(0, List.of(1, 2, 3)));
            topics.admin()
                    .createTopics(List.of(
                            topic.apply("sick").configs(Map.of("min.insync.replicas", "3")),
                            topic.apply("sound").configs(Map.of("min.insync.replicas", "2"))))
                    .all()
                    .get();
            Stream.of("1", "2", "3")
                    .forEach(value -> app.script.on(
                            value,
                            call -> Stream.of("sick", "sound")
                                    .forEach(to ->
                                            app.kafka().send(to, "k", value).join())));
            third.crash();
            eventually(() -> assertThat(topics.admin()
                            .describeTopics(List.of("sick", "sound"))
                            .allTopicNames()
                            .get()
                            .values())
                    .allMatch(each -> each.partitions().get(0).isr().size() == 2));

            for (int sent = 1; sent <= 3; sent++) {
                app.send(String.valueOf(sent)).awaitRecords("sound", sent);
            }

            // The relay waits twelve seconds for a silent topic, and refuses its sends from then on.
            assertThat(app.operator().backlog(app.name).sends().refused()).isZero();
            third.restart();
            app.awaitEmptyOutbox();
            assertThat(App.values(topics.read("sound"))).containsExactly("1", "2", "3");
            assertThat(App.firstCopies(topics.read("sick"))).containsExactly("1", "2", "3");
        }
    }

    /** Starts while there is one broker, so that the listener's own topic and its group's offsets are on that one. */
    private static App listening(KafkaBroker broker, Topics topics) {
        App app = new App(DatabaseKind.POSTGRESQL, broker.bootstrapServers(), topics);
        app.start(Listeners.Plain.class).send("first").drained();
        return app;
    }
}
