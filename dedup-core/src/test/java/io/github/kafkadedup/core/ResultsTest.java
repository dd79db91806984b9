package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.StringValue;
import io.github.kafkadedup.core.testing.TestDelivery;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.net.SocketTimeoutException;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.http.ResponseEntity;
import org.springframework.util.Assert;
import tools.jackson.databind.json.JsonMapper;

/** A later run gets what the first run got, or waits for a person. */
class ResultsTest {
    @AutoClose
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits();

    private final List<Object> got = new CopyOnWriteArrayList<>();
    private final AtomicInteger calls = new AtomicInteger();

    public static class Receipt {
        public String number = "r-1";
    }

    public static class Refusal extends Receipt {
        public String why = "no funds";
    }

    public sealed interface Answer {}

    public record Approved(BigDecimal amount) implements Answer {}

    public record Declined(String why) implements Answer {}

    public record Answers(Answer first, List<Receipt> receipts, Map<String, Object> extras) {}

    public record Times(OffsetDateTime booked, ZonedDateTime due, BigDecimal amount) {}

    /** Jackson can neither take it apart nor make it. */
    public static final class Money {
        private final long cents;
        private final Supplier<String> currency;

        Money(long cents, String currency) {
            this.cents = cents;
            this.currency = new Fixed(currency);
        }

        private record Fixed(String get) implements Supplier<String> {}

        static Money parse(String text) {
            return new Money(Long.parseLong(text.substring(3)), text.substring(0, 3));
        }

        @Override
        public String toString() {
            return currency.get() + cents;
        }
    }

    public static class Lossy {
        public String number = "r-1";

        @com.fasterxml.jackson.annotation.JsonIgnore
        public Runnable callback;

        static Lossy withCallback() {
            Lossy lossy = new Lossy();
            lossy.callback = () -> {};
            return lossy;
        }
    }

    static Stream<Arguments> results() {
        return Stream.of(
                Arguments.of(Receipt.class, new Refusal()),
                Arguments.of(Answer.class, new Declined("no funds")),
                Arguments.of(Answer.class, new Approved(new BigDecimal("12.50"))),
                Arguments.of(Object.class, 7L),
                Arguments.of(
                        Answers.class,
                        new Answers(
                                new Declined("late"),
                                List.of(new Receipt(), new Refusal()),
                                Map.of("fee", new BigDecimal("0.10"), "count", 3L))),
                Arguments.of(
                        Times.class,
                        new Times(
                                OffsetDateTime.parse("2027-03-01T00:30+02:00"),
                                ZonedDateTime.parse("2027-03-01T00:30+02:00[Europe/Athens]"),
                                new BigDecimal("100.00"))),
                Arguments.of(
                        new ParameterizedTypeReference<ResponseEntity<String>>() {}.getType(),
                        ResponseEntity.status(402).header("Retry-After", "5").body("declined")),
                Arguments.of(StringValue.class, StringValue.of("paid")),
                Arguments.of(com.google.protobuf.Message.class, StringValue.of("paid")),
                Arguments.of(
                        GenericRecord.class,
                        new GenericRecordBuilder(SchemaBuilder.record("Paid")
                                        .fields()
                                        .requiredString("id")
                                        .requiredLong("cents")
                                        .endRecord())
                                .set("id", "a")
                                .set("cents", 5L)
                                .build()));
    }

    private static void assertSame(Object later, Object first) {
        assertThat(later).hasSameClassAs(first);
        if (first instanceof com.google.protobuf.Message
                || first instanceof GenericRecord
                || first instanceof ResponseEntity
                || first instanceof Times) {
            assertThat(later).isEqualTo(first);
        } else {
            assertThat(later).usingRecursiveComparison().isEqualTo(first);
            assertThat(classesIn(later)).isEqualTo(classesIn(first));
        }
    }

    private static List<Class<?>> classesIn(Object result) {
        return result instanceof Answers answers
                ? Stream.concat(Stream.of(answers.first()), answers.receipts().stream())
                        .<Class<?>>map(Object::getClass)
                        .toList()
                : List.of();
    }

    /** The work fails once behind its step. */
    private Records failingOnce(Deduplicator instance, Type declared, Step step, Callable<Object> effect) {
        return new Records(instance, STEPS, false, record -> {
            got.add(step.call(ParameterizedTypeReference.forType(declared), key -> {
                calls.incrementAndGet();
                return effect.call();
            }));
            Assert.state(got.size() > 1, "failing on purpose");
            return null;
        });
    }

    private Outcome<Object> runTwice(Deduplicator instance, Type declared, Object result) {
        Records records = failingOnce(instance, declared, Step.named("charge"), () -> result);
        String position = records.append("order");
        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        return records.deliver(position);
    }

    @ParameterizedTest
    @MethodSource("results")
    void aRetryGetsItsStepsResult(Type declared, Object result) {
        assertThat(runTwice(rig.instance(), declared, result)).isInstanceOf(Outcome.Ran.class);

        assertSame(got.get(1), result);
        assertThat(calls).hasValue(1);
    }

    @ParameterizedTest
    @MethodSource("results")
    void aRunGetsTheResultOfAVerdict(Type declared, Object result) {
        Step step = Step.named("charge").reconcile(key -> Verdict.happened(result));
        got.add("so that the work does not fail");

        failingOnce(rig.instance(), declared, step, () -> {
                    throw new SocketTimeoutException();
                })
                .send("order");

        eventually(() -> assertThat(got).hasSize(2));
        assertSame(got.get(1), result);
    }

    @Test
    void aRepeatedCallGetsTheSubclass() throws Exception {
        Scope.Call call = rig.scope(TRANSACTIONAL).key("a");
        call.run(Receipt.class, Refusal::new);

        assertSame(call.run(Receipt.class, Receipt::new).result(), new Refusal());
    }

    static Stream<Object> mappers() {
        return Stream.of(
                JsonMapper.builder()
                        .addModule(new tools.jackson.databind.module.SimpleModule()
                                .addSerializer(Money.class, tools.jackson.databind.ser.std.ToStringSerializer.instance)
                                .addDeserializer(Money.class, new tools.jackson.databind.ValueDeserializer<>() {
                                    @Override
                                    public Money deserialize(
                                            tools.jackson.core.JsonParser in,
                                            tools.jackson.databind.DeserializationContext context) {
                                        return Money.parse(in.getString());
                                    }
                                }))
                        .build(),
                new com.fasterxml.jackson.databind.ObjectMapper()
                        .registerModule(new com.fasterxml.jackson.databind.module.SimpleModule()
                                .addSerializer(
                                        Money.class, com.fasterxml.jackson.databind.ser.std.ToStringSerializer.instance)
                                .addDeserializer(Money.class, new com.fasterxml.jackson.databind.JsonDeserializer<>() {
                                    @Override
                                    public Money deserialize(
                                            com.fasterxml.jackson.core.JsonParser in,
                                            com.fasterxml.jackson.databind.DeserializationContext context)
                                            throws IOException {
                                        return Money.parse(in.getText());
                                    }
                                })));
    }

    @ParameterizedTest
    @MethodSource("mappers")
    void whatTheApplicationsJacksonCanWriteComesBack(Object mapper) {
        Deduplicator instance = rig.own(Deduplicator.builder(rig.dataSource)
                .settings(rig.settings)
                .jsonMapper(mapper)
                .build());

        assertThat(runTwice(instance, Money.class, new Money(5, "EUR"))).isInstanceOf(Outcome.Ran.class);

        assertThat(got.get(1)).hasToString("EUR5");
    }

    @Test
    void aResultThatDoesNotReadBackNeedsNobodyIfTheFirstRunSucceeds() {
        got.add("so that the work does not fail");

        assertThat(failingOnce(rig.instance(), Lossy.class, Step.named("charge"), Lossy::withCallback)
                        .send("order"))
                .isInstanceOf(Outcome.Ran.class);

        assertThat(rig.openCases()).isEmpty();
    }

    @Test
    void aRetryThatNeedsSuchAResultWaitsForAPersonWhoMayNameASubclass() {
        runTwice(rig.instance(), Object.class, Lossy.withCallback());

        eventually(() -> assertThat(rig.openCases()).singleElement().matches(Case::waitsForPerson));
        Case parked = rig.openCases().get(0);
        assertThat(parked.error()).contains(Lossy.class.getName(), "callback");
        assertThat(got).hasSize(1);

        rig.operator()
                .decisions(Decision.SUCCEEDED, "tester", "")
                .stepResult("{\"dedup-class\": \"" + Refusal.class.getName()
                        + "\", \"dedup-value\": {\"why\": \"no funds\"}}")
                .submit(parked);

        eventually(() -> assertThat(got).hasSize(2));
        assertSame(got.get(1), new Refusal());
        assertThat(calls).hasValue(1);
    }

    public static class Foreign {
        static final AtomicInteger MADE = new AtomicInteger();

        public Foreign() {
            MADE.incrementAndGet();
        }
    }

    @Test
    void aStoredClassThatIsNoSubtypeIsNeverMade() {
        Records records = failingOnce(rig.instance(), Receipt.class, Step.named("charge"), Receipt::new);
        String position = records.append("order");
        records.deliver(position);
        rig.jdbc.update("UPDATE dedup_step SET result = ?", (Object)
                ("{\"dedup-class\":\"" + Foreign.class.getName() + "\",\"dedup-value\":{}}").getBytes(UTF_8));

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Parked.class);

        assertThat(Foreign.MADE).hasValue(0);
        assertThat(got).hasSize(1);
    }

    @jakarta.persistence.Entity
    public static class Payment {
        public String id;
    }

    public record Holder(List<Payment> payments) {}

    @ParameterizedTest
    @ValueSource(classes = {Payment.class, Holder.class})
    void anEntityIsRefusedBeforeTheCall(Class<?> declared) {
        assertThat(failingOnce(rig.instance(), declared, Step.named("charge"), () -> null)
                        .send("order"))
                .isInstanceOfSatisfying(
                        Outcome.Failed.class,
                        failed -> assertThat(failed.cause()).hasMessageContaining("is a JPA entity"));
        assertThat(calls).hasValue(0);
    }

    @Test
    void testDeliveryFailsOnAResultThatDoesNotReadBack() {
        assertThatThrownBy(() -> new TestDelivery()
                        .run(() -> got.add(Step.named("charge").call(Lossy.class, key -> Lossy.withCallback()))))
                .isInstanceOf(AssertionError.class)
                .hasMessageContainingAll(Lossy.class.getName(), "callback");
    }
}
