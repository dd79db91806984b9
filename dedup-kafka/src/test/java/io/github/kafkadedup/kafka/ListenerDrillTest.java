package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.ListenerDrill;
import java.util.Collections;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.kafka.annotation.KafkaListener;

class ListenerDrillTest {
    @AutoClose
    private final App app = new App().with("dedup.lock.ttl", "200ms");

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

        assertThat(app.reasons()).containsOnly(Reason.UNKNOWN).hasSize(3);
    }
}
