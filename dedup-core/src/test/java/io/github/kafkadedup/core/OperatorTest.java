package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import io.github.kafkadedup.core.operator.Activity;
import io.github.kafkadedup.test.DatabaseKind;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.EnumSource;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class OperatorTest extends StoreContract {
    private Records records;
    private Operator operator;

    @BeforeEach
    void parkFiveRecords() {
        records = new Records(rig, TRANSACTIONAL, false);
        records.ordered = false;
        records.ready = false;
        operator = rig.operator();
        records.send("order 1042:a");
        records.send("order 1042:b");
        IntStream.range(0, 4).forEach(i -> records.sendAndPark("100% " + i));
    }

    @Test
    void countsListsAndGroupsOpenCases() {
        assertThat(operator.backlog(Rig.SCOPE).open())
                .extracting(count -> count.reason() + " " + count.cases())
                .containsExactly("CONFLICT 1", "FAILED 4");
        assertThat(operator.cases(CaseFilter.open(Rig.SCOPE).withReason(Reason.FAILED), 2, 2))
                .extracting(Case::id)
                .containsExactly(3L, 4L);
        assertThat(operator.cases(new CaseFilter(null, null, "other content", null, null, false), 0, 9))
                .hasSize(1);
        assertThat(operator.cases(new CaseFilter(null, null, null, null, Instant.EPOCH, true), 0, 9))
                .isEmpty();
        assertThat(operator.groups(CaseFilter.open(Rig.SCOPE)).get(0))
                .isEqualTo(new Operator.Group(Reason.FAILED, "java.lang.IllegalStateException", 4, ""));
        assertThatThrownBy(() -> operator.backlog("chrage"))
                .hasMessage("There is no scope 'chrage'. This database has charge");
    }

    @Test
    void findsByBusinessKeyMessageIdHashOrAPiece() {
        Operator.Found byKey = operator.find(Rig.SCOPE, List.of("order 1042"));

        assertThat(byKey.keys()).extracting(KeyStatus::state).containsExactly(State.SUCCEEDED);
        assertThat(byKey.cases()).extracting(Case::reason).containsExactly(Reason.CONFLICT);
        assertThat(operator.find(Rig.SCOPE, List.of("m-order 1042"))).isEqualTo(byKey);
        assertThat(operator.find(Rig.SCOPE, List.of(byKey.keys().get(0).key().toString())))
                .isEqualTo(byKey);
        assertThat(operator.search(Rig.SCOPE, "1042")).isEqualTo(byKey);
        assertThat(operator.search(Rig.SCOPE, "%").keys()).hasSize(4);
    }

    @Test
    void aBulkDecisionHasADryRunARateAndARecordOfWhoAndWhy() {
        CaseFilter failed = CaseFilter.open(Rig.SCOPE).withReason(Reason.FAILED);

        assertThat(operator.decisions(Decision.DISCARD, "on-call", "test data")
                        .dryRun(true)
                        .submit(failed))
                .containsOnly(entry(Decision.Result.APPLIED, 4L));
        assertThat(rig.openCases()).hasSize(5);
        long start = System.nanoTime();
        operator.decisions(Decision.DISCARD, "on-call", "test data")
                .perSecond(10)
                .submit(failed);

        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(300));
        assertThat(rig.openCases()).hasSize(1);
        assertThat(operator.show(2).orElseThrow().history())
                .last()
                .extracting(Case.Event::actor, Case.Event::action, Case.Event::note)
                .containsExactly("on-call", "discard", "test data");
    }

    @Test
    void importedKeysAreDuplicatesAndLeaveKnownRowsAlone() {
        assertThat(operator.importKeys(
                        Rig.SCOPE, List.of(List.of("old"), List.of("old"), List.of("older"), List.of("100% 1"))))
                .isEqualTo(2);

        assertThat(records.send("old:anything")).isInstanceOf(Outcome.Duplicate.class);
        assertThat(records.send("100% 1")).isInstanceOf(Outcome.Ran.class);
    }

    @Test
    void closedCasesComeLatestFirstWithHowTheyEndedAndAreCountedOverTime() {
        for (long id : new long[] {4, 2, 3}) {
            rig.decide(operator.get(id).orElseThrow(), Decision.DISCARD);
        }
        rig.db.jdbc().update("UPDATE dedup_case SET closed_ms = closed_ms - 60000 WHERE id = 4");

        assertThat(operator.closedCases(Rig.SCOPE, 0, 2)).extracting(Case::id).containsExactly(3L, 2L);
        assertThat(operator.describe(operator.closedCases(Rig.SCOPE, 2, 2)))
                .singleElement()
                .matches(
                        line -> line.parked().id() == 4 && line.ending().actor().equals("tester"));
        List<Activity> hours = operator.activity(Rig.SCOPE, Duration.ofHours(1), 24);
        assertThat(hours).hasSize(24);
        assertThat(List.of(
                        hours.stream().mapToLong(Activity::opened).sum(),
                        hours.stream().mapToLong(Activity::closed).sum()))
                .containsExactly(5L, 3L);
    }

    @Test
    void aSearchOfRecentKeysGoesOnUntilItHasSeenEachOnce() {
        for (int from = 0; from < 25_000; from += 5000) {
            operator.importKeys(
                    Rig.SCOPE,
                    IntStream.range(from, from + 5000)
                            .mapToObj(i -> List.of((i % 200 == 0 && i % 1000 != 0 ? "rare-" : "k") + i))
                            .toList());
        }

        List<KeyStatus> found = new ArrayList<>();
        Instant before = null;
        do {
            Operator.Recent some = operator.searchRecent(Rig.SCOPE, "RARE", before);
            found.addAll(some.found().keys());
            before = some.backTo();
        } while (before != null);

        assertThat(found).hasSize(100).doesNotHaveDuplicates();
    }
}
