package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.ListenerDrill;
import java.util.Collections;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

class ListenerDrillTest {
    @AutoClose
    private final App app = new App().withShortWaits().with("dedup.lock.ttl", "200ms");

    static class Mistaken extends Scripted {
        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    static class Right extends Scripted {
        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = EXTERNAL)
        public void on(String value) throws Exception {
            script.book(value);
        }
    }

    /** The script's count of calls is an effect that no rollback undoes. */
    private void drill(Class<?> listener) {
        ListenerDrill.of(app.start(listener).context, "drilled")
                .record(id -> app.record(id, id, "messageId", id))
                .effect("row", id -> Collections.frequency(app.ledger(), id))
                .effect("call", app.script::count)
                .run();
    }

    @Test
    void itCatchesAnOutsideCallInATransactionalListenerAndNamesTheStep() {
        assertThatThrownBy(() -> drill(Mistaken.class))
                .hasMessageStartingWith("After a crash before the commit, 'call' happened 2 times.\nAn effect");
    }

    @Test
    void itPassesTheSameListenerDeclaredExternal() {
        drill(Right.class);

        assertThat(app.reasons()).as("of the crash before the commit").containsExactly(Reason.UNKNOWN);
    }

    static class WithSteps extends Scripted {
        @Autowired
        KafkaTemplate<Object, Object> kafka;

        @Value("${topic}-out")
        String out;

        @Value("${mistake}")
        String mistake;

        @KafkaListener(id = "drilled", groupId = "${topic}", topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        public void on(String value) {
            Step.named("charge")
                    .reconcile(key -> script.count(value) > 0 && !mistake.equals("reconciler")
                            ? Verdict.happened()
                            : Verdict.didNotHappen())
                    .run(key -> script.calls.add(value));
            if (mistake.equals("no step")) {
                script.calls.add("mail " + value);
            } else {
                Step.named("mail")
                        .reconcile(
                                key -> script.count("mail " + value) > 0 ? Verdict.happened() : Verdict.didNotHappen())
                        .run(key -> script.calls.add("mail " + value));
            }
            script.jdbc.update("INSERT INTO ledger (entry) VALUES (?)", value);
            kafka.send(out, value).join();
        }
    }

    private void drillSteps(String mistake) {
        app.topics.create(app.name + "-out", 1);
        ListenerDrill.of(app.with("mistake", mistake).start(WithSteps.class).context, "drilled")
                .record(id -> app.record(id, id, "messageId", id))
                .effect("row", id -> Collections.frequency(app.ledger(), id))
                .effect("charge", app.script::count)
                .effect("mail", id -> app.script.count("mail " + id))
                .send("event", app.name + "-out")
                .run();
    }

    @Test
    void itPassesStepsAndASendAndHasAskedTheReconcilers() {
        drillSteps("none");

        assertThat(app.openCases()).isEmpty();
        assertThat(app.db
                        .jdbc()
                        .queryForList("SELECT action FROM dedup_case_event WHERE actor = 'reconciler'", String.class))
                .containsExactly("did not happen", "happened", "did not happen", "happened");
    }

    @Test
    void itCatchesAnOutsideCallThatIsOutsideAStep() {
        assertThatThrownBy(() -> drillSteps("no step"))
                .hasMessageContainingAll(
                        "After a crash before the storing of its sends, 'mail' happened 2 times.", "belongs in a Step");
    }

    @Test
    void itCatchesAStepsUntrueReconciler() {
        assertThatThrownBy(() -> drillSteps("reconciler"))
                .hasMessageStartingWith(
                        "After a crash before the end of step 'charge', 'charge' happened 2 times.\nAn effect");
    }

    @Test
    void itCatchesASendThatIsNotStored() {
        app.with("dedup.scopes." + app.name + ".outbox", false);

        assertThatThrownBy(() -> drillSteps("none"))
                .hasMessageContaining("After a crash before the commit, 'event' happened 2 times.");
    }
}
