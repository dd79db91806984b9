package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.kafka.Listeners.Scripted;
import io.github.kafkadedup.test.DatabaseKind;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.kafka.annotation.KafkaListener;
import tools.jackson.databind.json.JsonMapper;

/** A tombstone has no business key. In these tests a record is its number, and a tombstone is {@code x}. */
class TombstonesTest {
    @AutoClose
    private App app = new App().withShortWaits();

    static class OneByOne extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, businessKey = "lsn", ignore = "ts_ms")
        public void on(ConsumerRecord<String, String> record) throws Exception {
            script.book(name(record));
        }
    }

    static class Grouped extends Scripted {
        @KafkaListener(topics = "${topic}")
        @Deduplicated(
                scope = "${topic}",
                effects = TRANSACTIONAL,
                businessKey = "lsn",
                ignore = "*",
                groupCommit = true,
                ordered = false)
        public void on(ConsumerRecord<String, String> record) throws Exception {
            script.book(name(record));
        }
    }

    static class Batch extends Scripted {
        @KafkaListener(topics = "${topic}", batch = "true")
        @Deduplicated(scope = "${topic}", effects = TRANSACTIONAL, messageId = "lsn", ignore = "ts_ms")
        public void on(List<ConsumerRecord<String, String>> records) throws Exception {
            for (ConsumerRecord<String, String> record : records) {
                script.book(name(record));
            }
        }
    }

    private static String name(ConsumerRecord<String, String> record) {
        return record.value() == null
                ? "x"
                : JsonMapper.shared().readTree(record.value()).get("lsn").asString();
    }

    private App send(String records) {
        return app.send(records.chars()
                .mapToObj(each -> app.record(
                        "row",
                        each == 'x'
                                ? null
                                : each == '?' ? "{}" : "{\"lsn\":%c,\"ts_ms\":%d}".formatted(each, System.nanoTime())))
                .toList());
    }

    private String ran() {
        return String.join("", app.drained());
    }

    static Stream<Arguments> histories() {
        return Stream.of(OneByOne.class, Grouped.class, Batch.class)
                .flatMap(listener -> Stream.of(
                        Arguments.of(listener, "1x21x2", "1x2"),
                        Arguments.of(listener, "11x", "1x"),
                        Arguments.of(listener, "1x1x2", "1x2"),
                        Arguments.of(listener, "1x23x41x23x44x", "1x23x4x")));
    }

    @ParameterizedTest
    @MethodSource("histories")
    void aResentTombstoneDeletesNothingAndARealOneRuns(Class<?> listener, String sent, String expected) {
        send(sent).start(listener);
        assertThat(ran()).isEqualTo(expected);
        app.rewindAndStart(listener);

        assertThat(ran()).isEqualTo(expected);
        assertThat(app.openCases()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void itMakesNoDifferenceWhereTheConsumerIsRestarted(DatabaseKind kind) {
        app.close();
        app = new App(kind).withShortWaits();
        for (String record : "1x21x2".split("(?<=.)(?=.)", -1)) {
            app.stop();
            send(record).start(OneByOne.class).drained();
        }

        assertThat(ran()).isEqualTo("1x2");
        assertThat(app.openCases()).isEmpty();
    }

    @Test
    void oneThatCannotBeToldFromACopyWaitsInACase() {
        send("1x21x").start(OneByOne.class);

        assertThat(ran()).isEqualTo("1x2");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT);
        assertThat(app.replayed()).containsExactly("1", "x", "2", "x");
    }

    @Test
    void aParkedRecordInFrontKeepsARealTombstoneFromBeingSkipped() {
        send("1x1?x").start(OneByOne.class);

        assertThat(ran()).isEqualTo("1xx");
    }

    @Test
    void aRedeliveredCopyFromBeforeItDoesNotCloseATombstonesCase() {
        send("1x221x").start(OneByOne.class).drained();
        app.rewindAndStart(OneByOne.class);

        assertThat(ran()).isEqualTo("1x2");
        assertThat(app.reasons()).containsExactly(Reason.CONFLICT);
    }

    @Test
    void anIdThatNamesTheEntityDoesNotHideItsSecondTombstone() {
        app.send(Stream.of("{\"lsn\":1}", null, "{\"lsn\":2}", null)
                .map(value -> app.record("row", value, "id", "row"))
                .toList());
        app.start(OneByOne.class).drained();
        app.rewindAndStart(OneByOne.class);

        assertThat(ran()).isEqualTo("1x2");
        assertThat(app.replayed()).containsExactly("1", "x", "2", "x");
    }

    @Test
    void copiesThatWereHeldAreToldApartInTheirTurn() {
        app.script.fail("1", 5);
        send("12x32x3").start(OneByOne.class);
        assertThat(ran()).isEmpty();

        assertThat(app.replayed()).containsExactly("1", "2", "x", "3");
    }

    @Test
    void aBatchThatRollsBackLosesNoTombstone() {
        send("1").start(Batch.class).drained();
        app.stop();
        app.script.fail("2", 2);

        send("x12x").start(Batch.class);

        assertThat(ran()).isEqualTo("1x2x");
        assertThat(app.openCases()).isEmpty();
    }
}
