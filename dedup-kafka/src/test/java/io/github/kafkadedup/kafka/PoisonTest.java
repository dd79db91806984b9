package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.kafka.Listeners.Batch;
import io.github.kafkadedup.kafka.Listeners.Grouped;
import io.github.kafkadedup.kafka.Listeners.Plain;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.util.backoff.FixedBackOff;

/** Every way in which one record can be at fault ends in a case, and the others go on. */
@Tag("long")
class PoisonTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    private static String log() throws IOException {
        return new String(Files.readAllBytes(Path.of("target/test.log")), UTF_8);
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Grouped.class, Batch.class})
    void anErrorIsAFailureLiveAndInAReplay(Class<?> listener) throws IOException {
        app.script.on("bad", call -> {
            throw new AssertionError("on purpose");
        });

        assertThat(app.send("a", "bad", "b").start(listener).drained()).containsExactly("a", "b");

        Case parked = app.openCases().get(0);
        assertThat(parked).extracting(Case::attempt, Case::errorType).containsExactly(5, "java.lang.AssertionError");
        assertThat(log()).contains(parked.position() + " has failed with java.lang.AssertionError");
        app.operator().decide(parked, Decision.REPLAY, "tester", "");
        eventually(() ->
                assertThat(app.openCases()).singleElement().matches(now -> now.attempt() == 6 && now.waitsForPerson()));
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class})
    void aQueryThatOutlastsTheSocketTimeOutEndsInACaseAndTheLogDoesNotBlameTheDatabase(Class<?> listener)
            throws IOException {
        app.withPool(pool -> pool.addDataSourceProperty("socketTimeout", "3"), UnaryOperator.identity());
        // The server goes on with it, and keeps the claim locked for longer than parking waits.
        app.script.on("slow", call -> app.script.jdbc.execute("SELECT pg_sleep(6.5)"));
        app.with("dedup.retry.tries", 1).send("a", "slow", "b").start(listener);

        assertThat(app.drained()).containsExactly("a", "b");

        assertThat(app.openCases())
                .singleElement()
                .matches(parked -> parked.error().contains("SocketTimeoutException"));
        assertThat(log()).doesNotContain(app.name + ": deliveries are deferred until the database answers");
    }

    public static class Brittle implements Deserializer<String> {
        static final Set<String> MENDED = ConcurrentHashMap.newKeySet();

        @Override
        public String deserialize(String topic, byte[] data) {
            String text = new String(data, UTF_8);
            if (MENDED.contains(topic)) {
                return text;
            }
            return switch (text.split(" ", -1)[0]) {
                case "deep" -> throw new StackOverflowError();
                case "cut" -> throw new SerializationException("cut short", new java.io.EOFException());
                case "away" -> throw new SerializationException("no registry", new ConnectException());
                default -> text;
            };
        }
    }

    private void readWith(String part, boolean wrapped) {
        app.with(
                        "spring.kafka.consumer." + part + "-deserializer",
                        wrapped ? ErrorHandlingDeserializer.class : Brittle.class)
                .with(
                        "spring.kafka.consumer.properties[spring.deserializer." + part + ".delegate.class]",
                        Brittle.class.getName());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whatTheDeserializerRefusesIsTriedAgainOnlyAfterAStartUp(boolean wrapped) {
        readWith("value", wrapped);
        app.with("dedup.scopes." + app.name + ".retry.for", "24h")
                .send("a", "deep", "cut", "away", "b")
                .start(Plain.class);

        assertThat(app.drained()).containsExactly("a", "b");
        assertThat(app.openCases().get(0).error()).contains("StackOverflowError");
        Brittle.MENDED.add(app.name);
        eventually(() -> assertThat(app.ledger()).contains("away"));
        assertThat(app.openCases()).hasSize(2).allMatch(Case::waitsForPerson);

        app.stop();
        assertThat(app.start(Plain.class).settled()).containsExactlyInAnyOrder("a", "deep", "cut", "away", "b");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRecordWhoseKafkaKeyCannotBeReadJustNowIsNotOvertaken(boolean wrapped) throws IOException {
        readWith("key", wrapped);
        app.sendWithKey("away", "1", "2").start(Plain.class);
        eventually(() -> assertThat(log()).containsPattern(app.name + "/0/0/\\d+ cannot be parked yet"));

        Brittle.MENDED.add(app.name);

        assertThat(app.drained()).containsExactly("1", "2");
    }

    /** A seek near the end of a partition waits for the fetch under way, so one for each record would take minutes. */
    @ParameterizedTest
    @CsvSource({
        "converter,false",
        "converter,true",
        "deserializer,false",
        "deserializer,true",
        "wrapped,false",
        "wrapped,true"
    })
    void aThousandUnreadableRecordsAreParkedWithoutAWaitForEach(String refuser, boolean batch) {
        app.withDefaults().partitions(2);
        app.send(IntStream.range(0, 1000)
                .mapToObj(
                        i -> new ProducerRecord<>(app.name, 0, ("k" + i).getBytes(UTF_8), ("cut " + i).getBytes(UTF_8)))
                .toList());
        if (refuser.equals("converter")) {
            app.start(
                    batch ? FailuresTest.ConvertedBatch.class : FailuresTest.Converted.class,
                    Listeners.JsonConverter.class,
                    FailuresTest.BatchConverter.class);
        } else {
            readWith("value", refuser.equals("wrapped"));
            app.start(batch ? Batch.class : Plain.class);
        }

        assertThat(app.drained()).isEmpty();

        List<Case> cases = app.openCases();
        assertThat(cases).hasSize(1000);
        System.out.println("Unreadable records parked a second, of the last 500 (" + refuser
                + (batch ? ", batch): " : "): ")
                + 500_000
                        / Duration.between(
                                        cases.get(499).opened(), cases.get(999).opened())
                                .toMillis());
    }

    static class Endless {
        @Bean
        CommonErrorHandler errorHandler() {
            return new DefaultErrorHandler(new FixedBackOff(50, FixedBackOff.UNLIMITED_ATTEMPTS));
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class})
    void aPartitionCountsAsStuckWhileTheOwnHandlerRetriesWithoutEnd(Class<?> listener) {
        app.script.fail("bad", Integer.MAX_VALUE);
        app.send("bad").start(listener, Endless.class);
        MeterRegistry meters = new SimpleMeterRegistry();
        new DedupMetrics(app.context.getBean(Deduplicator.class)).bindTo(meters);

        eventually(() ->
                assertThat(meters.get("dedup.deferral.longest").gauge().value()).isGreaterThan(1));
        assertThat(app.openCases()).isEmpty();

        app.script.heal();
        assertThat(app.drained()).containsExactly("bad");
        assertThat(meters.get("dedup.deferral.longest").gauge().value()).isZero();
    }
}
