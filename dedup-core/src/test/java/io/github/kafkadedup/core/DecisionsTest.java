package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an operator is told is what then happens. */
@EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL_PREPARED", "H2"})
@StoreContract.ShortWaits
class DecisionsTest extends StoreContract {
    private Records failingWith(Exception failure) {
        Records records = new Records(rig, EXTERNAL, false);
        records.listener = record -> {
            if (record.startsWith("bad")) {
                throw failure;
            }
            return rig.book(record);
        };
        return records;
    }

    @ParameterizedTest
    @EnumSource(
            value = Decision.class,
            names = {"SUCCEEDED", "DISCARD"})
    void settlingAHeldCaseSettlesItsKey(Decision decision) {
        Records records = failingWith(new SocketTimeoutException());
        Stream.of("bad", "held").forEach(records::send);

        assertThat(rig.decide(rig.awaitCase(Reason.HELD), decision)).isEqualTo(Decision.Result.APPLIED);
        rig.decide(rig.awaitCase(Reason.UNKNOWN), Decision.SUCCEEDED);

        assertThat(records.send("held")).isEqualTo(new Outcome.Duplicate<>(null, decision == Decision.DISCARD));
        assertThat(rig.ledger()).isEmpty();
    }

    @Test
    void aSecondDecisionOnTheSameViewIsRefused() {
        Records records = failingWith(new SocketTimeoutException());
        records.ready = false;
        records.send("bad");
        Case seenByBoth = rig.awaitCase(Reason.UNKNOWN);

        assertThat(rig.decide(seenByBoth, Decision.DID_NOT_HAPPEN)).isEqualTo(Decision.Result.APPLIED);

        assertThat(rig.decide(seenByBoth, Decision.DID_NOT_HAPPEN)).isEqualTo(Decision.Result.ALREADY_PENDING);
        assertThat(rig.decide(seenByBoth, Decision.SUCCEEDED)).matches(Decision.Result::isRefusal);
        assertThat(rig.openCases()).extracting(Case::reason).containsExactly(Reason.FAILED);
        assertThat(rig.decide(rig.awaitCase(Reason.FAILED), Decision.SUCCEEDED)).isEqualTo(Decision.Result.APPLIED);
    }

    @ParameterizedTest
    @ValueSource(strings = {"doubt", "failure", "conflict"})
    void closingACaseErasesTheMessagesOfItsExceptions(String trouble) {
        String message = "No mailbox for someone@example.org";
        Records records = failingWith(
                trouble.equals("doubt")
                        ? new IllegalStateException(message)
                        : new UncheckedIOException(new ConnectException(message)));
        if (trouble.equals("doubt")) {
            records.send("bad");
        } else {
            if (trouble.equals("conflict")) {
                Records.Step<?> failing = records.listener;
                records.listener = record -> null;
                Stream.of("bad:1", "bad:2").forEach(records::send);
                records.listener = failing;
            } else {
                records.sendAndPark("bad");
            }
            rig.decide(rig.openCases().get(0), Decision.REPLAY);
        }
        eventually(() -> assertThat(rig.openCases())
                .singleElement()
                .matches(parked -> parked.error().contains(message)));

        rig.decide(rig.openCases().get(0), Decision.DISCARD);

        for (String table : List.of("dedup_case", "dedup_case_event", "dedup_inbox")) {
            assertThat(rig.jdbc.queryForList("SELECT * FROM " + table).toString())
                    .doesNotContain("example.org");
        }
        assertThat(rig.operator().get(1).orElseThrow().error()).endsWith("Exception");
    }

    @Test
    void aCallWhoseClassHasChangedIsADuplicateOnlyWithTheSameContent() throws Exception {
        record Before(int cents) {}
        record After(int cents, String note) {}
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");
        call.content(new Before(5)).run(() -> rig.book("first"));

        assertThat(call.content(new After(5, null)).run(() -> rig.book("copy"))).isInstanceOf(Outcome.Duplicate.class);
        assertThat(call.content(new After(6, null)).run(() -> rig.book("other")))
                .isEqualTo(new Outcome.Parked<>(Reason.CONFLICT, null));
    }
}
