package io.github.kafkadedup.upgrade;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.CaseFilter;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.kafka.CompensationHeaders;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.ConfigurableApplicationContext;

/** Starts this release on what each earlier one wrote, with the source topics still there and with their records gone. */
@org.junit.jupiter.api.parallel.Isolated("Boot sets up logging and Tomcat for the whole JVM")
class UpgradeTest {
    @AutoClose
    private final Topics topics = new Topics(Servers.kafka());

    private final Shop.Ledger effects = new Shop.Ledger();
    private final int port = Loopback.freeAddress().getPort();
    private String prefix;
    private Fixture fixture;

    @ParameterizedTest
    @CsvSource({
        "1,POSTGRESQL,kept",
        "1,POSTGRESQL,gone",
        "1,MARIADB,kept",
        "1,MARIADB,gone",
        "2,POSTGRESQL,kept",
        "2,POSTGRESQL,gone",
        "2,MARIADB,kept",
        "2,MARIADB,gone"
    })
    void keysAndCasesMeanTheSame(int version, DatabaseKind kind, String source) throws Exception {
        prefix = FixtureWriter.name(version, kind, source);
        fixture = Fixture.read(version, prefix);
        try (TestDatabase db = kind.create()) {
            fixture.restore(version, db, topics);
            if (source.equals("gone")) {
                emptySources();
            }
            try (ConfigurableApplicationContext shop = Shop.start(db, prefix, port, effects)) {
                Operator operator = shop.getBean(Operator.class);
                aRewindAndReSendsRunNothing(operator, source.equals("gone"));
                callsGetTheirStoredResults(shop.getBean(Deduplicator.class));
                compensationRecordsNameTheirCases(operator);
                casesRunInTheirOrder(operator);
                assertThat(operator.scopes())
                        .allSatisfy(
                                scope -> assertThat(operator.loss(scope.name())).isEmpty());
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void journalsGoOnAndWaitingSendsArrive(DatabaseKind kind) throws Exception {
        prefix = FixtureWriter.name(2, kind, "steps");
        effects.mended = true;
        try (TestDatabase db = kind.create()) {
            Fixture.read(2, prefix).restore(2, db, topics);
            assertThat(db.number("SELECT COUNT(*) FROM dedup_outbox")).isEqualTo(2);
            try (ConfigurableApplicationContext application = Warehouse.start(db, prefix, effects)) {
                Operator operator = application.getBean(Operator.class);
                List<Case> open = operator.cases(CaseFilter.open(prefix), 0, 100);
                assertThat(open).extracting(Case::reason).containsExactly(Reason.FAILED, Reason.UNKNOWN, Reason.HELD);

                operator.decide(open.get(0), Decision.REPLAY, "on-call", "");
                operator.decide(open.get(1), Decision.DID_NOT_HAPPEN, "on-call", "");
                Warehouse.call(application, prefix, effects);

                eventually(() -> assertThat(topics.read(prefix + "-shipped"))
                        .extracting(record -> new String(record.value(), UTF_8))
                        .containsExactlyInAnyOrder("first", "second", "refused", "timeout", "behind")
                        .startsWith("first", "second")
                        .containsSubsequence("timeout", "behind"));
                assertThat(topics.lag(prefix, prefix)).isZero();
                assertThat(effects.ran)
                        .filteredOn(each -> each.startsWith("reserve"))
                        .containsExactly("reserve behind");
                assertThat(effects.ran)
                        .filteredOn(each -> each.startsWith("Parcel"))
                        .containsExactlyInAnyOrderElementsOf(Stream.of("refused", "timeout", "behind", "refused call")
                                .map(order -> Warehouse.Parcel.of(order).toString())
                                .toList());
            }
        }
    }

    private void emptySources() throws Exception {
        for (String source : FixtureWriter.SOURCES) {
            topics.admin()
                    .deleteRecords(Map.of(
                            new TopicPartition(prefix + source, 0),
                            RecordsToDelete.beforeOffset(
                                    fixture.topics().get(prefix + source).size())))
                    .all()
                    .get();
        }
    }

    private List<Case> openOrders(Operator operator) {
        return operator.cases(CaseFilter.open(prefix + "-orders"), 0, 100);
    }

    private void awaitLag() {
        FixtureWriter.SOURCES.forEach(topic -> eventually(
                () -> assertThat(topics.lag(prefix + topic, prefix + topic)).isZero()));
    }

    private void aRewindAndReSendsRunNothing(Operator operator, boolean gone) {
        for (String topic : FixtureWriter.SOURCES) {
            topics.send(fixture.topics().get(prefix + topic).stream()
                    .filter(record -> topic.equals("-orders")
                            ? record.value().matches(".*(fine|timeout).*")
                            : !record.value().contains("by position"))
                    .map(record -> record.to(prefix + topic, 1000))
                    .toList());
        }
        topics.send(Topics.record(
                prefix + "-orders", "g", "{\"shop\":\"acme\",\"orderId\":9,\"cents\":1,\"note\":\"imported\"}"));
        awaitLag();

        assertThat(effects.ran).isEmpty();
        assertThat(operator.backlog(prefix + "-ids").total()
                        + operator.backlog(prefix + "-contents").total())
                .isZero();
        assertThat(openOrders(operator))
                .extracting(parked -> parked.reason() + " " + parked.key().label())
                .containsExactly(
                        "CONFLICT acme | 1",
                        "UNKNOWN acme | 2",
                        "HELD acme | 3",
                        "HELD acme | 4",
                        "FAILED acme | 5",
                        "HELD acme | 6",
                        "NO_KEY No value for shop",
                        "FAILED Unreadable");
        assertThat(operator.find(prefix + "-orders", List.of("acme", "8")).keys())
                .extracting(KeyStatus::state)
                .containsExactly(State.DISCARDED);
        List<String> first = fixture.topics().get(prefix + "-replies").stream()
                .map(Fixture.Stored::value)
                .toList();
        eventually(() -> assertThat(topics.read(prefix + "-replies"))
                .hasSize(gone ? 7 + 5 : 7 + 7 + 5)
                .allMatch(reply -> first.contains(new String(reply.value(), UTF_8))));
    }

    private void callsGetTheirStoredResults(Deduplicator deduplicator) throws Exception {
        HttpResponse<String> retry = Shop.post(port, 5);
        assertThat(retry.statusCode()).isEqualTo(201);
        assertThat(retry.headers().firstValue("Location")).contains("/orders/77");
        assertThat(retry.body()).isEqualTo("{\"of\":\"über\",\"number\":17}");
        assertThat(Shop.post(port, 6).statusCode()).isEqualTo(422);

        Scope calls = deduplicator.scope(prefix + "-calls", EXTERNAL).open();
        Scope.Call known = calls.key("acme", 7, Map.of("a", List.of(2), "b", 1));
        assertThat(known.content(new Shop.Receipt("content", 1)).run(Shop.Receipt.class, () -> null))
                .isEqualTo(new Outcome.Duplicate<>(new Shop.Receipt("call", 7), false));
        assertThat(known.content(new Shop.Receipt("content", 2)).run(() -> {}))
                .isEqualTo(new Outcome.Parked<>(Reason.CONFLICT, null));
        assertThat(calls.key("doubtful").run(() -> {})).isEqualTo(new Outcome.Parked<>(Reason.UNKNOWN, null));
        assertThat(effects.ran).isEmpty();
    }

    private void compensationRecordsNameTheirCases(Operator operator) {
        assertThat(topics.read(prefix + "-orders.compensation")).hasSize(6).allSatisfy(record -> {
            Function<String, String> header =
                    name -> new String(record.headers().lastHeader(name).value(), UTF_8);
            Case named = operator.at(
                            header.apply(CompensationHeaders.SCOPE), header.apply(CompensationHeaders.POSITION))
                    .orElseThrow();
            assertThat(Stream.of(named.id(), named.reason(), named.key().hash(), named.attempt())
                            .map(String::valueOf))
                    .containsExactlyElementsOf(Stream.of(
                                    CompensationHeaders.CASE,
                                    CompensationHeaders.REASON,
                                    CompensationHeaders.KEY,
                                    CompensationHeaders.ATTEMPT)
                            .map(header)
                            .toList());
            assertThat(operator.show(named.id()).orElseThrow().original().value())
                    .isEqualTo(named.isOpen() ? record.value() : null);
        });
    }

    private void casesRunInTheirOrder(Operator operator) {
        effects.mended = true;
        for (Case parked : openOrders(operator)) {
            Decision decision = parked.reason() == Reason.UNKNOWN
                    ? Decision.DID_NOT_HAPPEN
                    : parked.key().label().equals("Unreadable") ? Decision.DISCARD : Decision.REPLAY;
            assertThat(operator.decide(parked, decision, "on-call", "")).matches(result -> !result.isRefusal());
        }

        eventually(() -> assertThat(openOrders(operator)).isEmpty());
        assertThat(effects.ran)
                .hasSize(7)
                .contains("1 other amount", "7 no shop")
                .containsSubsequence("2 timeout", "3 behind the doubt", "4 behind both")
                .containsSubsequence("5 refused", "6 behind the failure");
    }
}
