package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static io.github.kafkadedup.test.DatabaseKind.POSTGRESQL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.test.internal.Dump;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.util.ObjectUtils;
import org.springframework.util.backoff.FixedBackOff;

/** Much else leaves offsets without rows. None of it is taken for a database that has gone back in time. */
class NoFalseAlarmTest {
    private final Restores test = new Restores(POSTGRESQL);
    private final App app = test.app;

    @AfterEach
    void close() throws IOException {
        test.close();
    }

    static class Filtered extends RestoreTest.Base {
        @Bean
        RecordFilterStrategy<Object, Object> everySecond() {
            return record -> record.offset() % 2 == 1;
        }
    }

    static class Skipping {
        @Bean
        CommonErrorHandler skipping() {
            return new DefaultErrorHandler(new FixedBackOff(0, 0));
        }
    }

    static class OwnMetadata {
        @Bean
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> metadata() {
            return container -> container
                    .getContainerProperties()
                    .setOffsetAndMetadataProvider((listener, offset) -> new OffsetAndMetadata(offset, "mine"));
        }
    }

    private void runTenAndStop(Class<?>... more) {
        app.start(ObjectUtils.addObjectToArray(more, RestoreTest.Books.class));
        test.send(0, 10).app.drained();
        app.stop();
    }

    /** A record runs only after its partition's stamps have been checked. */
    private List<String> startAgainWithoutAlarm(Class<?>... more) {
        app.start(ObjectUtils.addObjectToArray(more, RestoreTest.Books.class)).send("last");
        eventually(() -> assertThat(app.ledger()).contains("last"));
        assertThat(test.loss()).isEmpty();
        return app.drained();
    }

    @Test
    void aPurge() throws Exception {
        app.with("dedup.retention", "1s");
        runTenAndStop();
        eventually(() -> {
            app.operator().purge(app.name, progress -> {});
            assertThat(app.db.number("SELECT COUNT(*) FROM dedup_inbox")).isZero();
        });

        assertThat(app.offsetMetadata()).startsWith("dedup1:").hasSizeLessThan(400);
        assertThat(startAgainWithoutAlarm()).hasSize(11);
    }

    @Test
    void aReset() {
        runTenAndStop();
        app.operator().reset(app.name, Intent.of("tester", ""));

        assertThat(startAgainWithoutAlarm()).hasSize(11);
    }

    @Test
    void anErasure() {
        app.script.fail("r9", Integer.MAX_VALUE);
        runTenAndStop();
        app.operator().erase(app.name, List.of(List.of("r8"), List.of("r9")), Intent.of("tester", ""));

        assertThat(startAgainWithoutAlarm()).hasSize(10);
    }

    @Test
    void aFilter() {
        runTenAndStop(Filtered.class);

        assertThat(startAgainWithoutAlarm(Filtered.class)).hasSize(6);
    }

    @Test
    void anErrorHandlerThatSkips() {
        app.script.fail("r9", Integer.MAX_VALUE);
        runTenAndStop(Skipping.class);

        assertThat(startAgainWithoutAlarm(Skipping.class)).hasSize(10);
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 15})
    void aSeek(int offset) {
        runTenAndStop();
        test.send(10, 15);
        RestoreTest.moveTo(app, offset);

        assertThat(startAgainWithoutAlarm()).hasSize(offset == 3 ? 16 : 11);
    }

    @Test
    void aNewGroup() {
        runTenAndStop();
        app.with("spring.kafka.consumer.group-id", app.name + "-new");

        app.start(RestoreTest.Books.class).send("last");

        eventually(() -> assertThat(app.ledger()).hasSize(11));
        assertThat(test.loss()).isEmpty();
    }

    @Test
    void anotherInboxIsLoggedAndNothingIsReadAgain() {
        runTenAndStop();
        Stream.of("ledger", "dedup_inbox", "dedup_scope", "dedup_timeline", "dedup_progress")
                .forEach(table -> app.db.jdbc().update("DELETE FROM " + table));

        try (Logs logs = new Logs()) {
            assertThat(startAgainWithoutAlarm()).containsExactly("last");
            assertThat(logs.with(app.name + ": its offsets were committed with another inbox"))
                    .hasSize(1);
        }
    }

    @Test
    void theApplicationsOwnMetadataStaysAndItsRunningListenerStillNotices() throws Exception {
        try (Logs logs = new Logs()) {
            app.start(RestoreTest.Books.class, OwnMetadata.class);
            Dump dump = test.send(0, 10).dumpWhenChecked();
            test.send(10, 20).app.drained();
            test.restore(dump);

            test.send(20, 30).assertBooked(30);

            assertThat(app.offsetMetadata()).isEqualTo("mine");
            assertThat(logs.with(app.name + " cannot notice a restore")).hasSize(1);
        }
    }
}
