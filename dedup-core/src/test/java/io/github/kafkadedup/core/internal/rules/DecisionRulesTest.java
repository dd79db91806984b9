package io.github.kafkadedup.core.internal.rules;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Decision.Result;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.RetryPolicy;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class DecisionRulesTest {
    private static final Position HERE = new Position("t", 0, 7, 0);
    private static final Key KEY = Key.of("s", KeySource.BUSINESS_KEY, List.of("order"));
    private static final Fingerprint CONTENT = new Fingerprint(1, 1);
    private static final RetryPolicy RETRY = RetryPolicy.of(5, Duration.ofSeconds(1), Duration.ofDays(1));

    private static StoredCase stored(CaseState state, int attempt, int decisions) {
        Case view = new Case(
                1,
                "s",
                HERE.toString(),
                state.reason(),
                KEY,
                null,
                null,
                attempt,
                null,
                "",
                state.contested(),
                decisions,
                Original.Kept.ORIGINAL,
                Instant.EPOCH,
                null,
                !state.hasWork(),
                state.open() ? null : Instant.EPOCH);
        return new StoredCase(view, HERE, state, 1, null, CONTENT);
    }

    private static StoredCase forPerson(Reason reason) {
        return stored(CaseState.forPerson(reason), 1, 0);
    }

    private static InboxRow row(State state, int attempt, boolean alive) {
        return new InboxRow(
                KEY.hash(), state, attempt, CONTENT, HERE, null, alive, false, Duration.ZERO, false, false, 0);
    }

    private static DecisionRules rules(Decision decision, StoredCase now, InboxRow row, Decision... earlier) {
        return new DecisionRules(
                decision,
                now,
                row,
                List.of(),
                null,
                () -> Stream.of(earlier)
                        .map(each -> new Case.Event(Instant.EPOCH, "on-call", HistoryEntry.actionOf(each), ""))
                        .toList());
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
        UNKNOWN,  UNKNOWN,    REPLAY,         false, NEEDS_VERDICT
        UNKNOWN,  UNKNOWN,    REPLAY,         true,  APPLIED
        UNKNOWN,  UNKNOWN,    RECONCILE,      false, NEEDS_VERDICT
        UNKNOWN,  UNKNOWN,    DID_NOT_HAPPEN, false, APPLIED
        UNKNOWN,  UNKNOWN,    SUCCEEDED,      false, APPLIED
        UNKNOWN,  SUCCEEDED,  DID_NOT_HAPPEN, true,  HAS_COMMITTED
        UNKNOWN,  SUCCEEDED,  SUCCEEDED,      true,  APPLIED
        FAILED,   FAILED,     REPLAY,         false, APPLIED
        FAILED,   FAILED,     DID_NOT_HAPPEN, false, NOT_IN_DOUBT
        FAILED,   UNKNOWN,    REPLAY,         true,  COPY_IN_DOUBT
        FAILED,   UNKNOWN,    DISCARD,        true,  COPY_IN_DOUBT
        FAILED,   PROCESSING, DISCARD,        false, RUNNING
        HELD,     ,           REPLAY,         false, WAITS_ITS_TURN
        HELD,     ,           DISCARD,        false, APPLIED
        HELD,     UNKNOWN,    DISCARD,        false, COPY_IN_DOUBT
        CONFLICT, ,           REPLAY,         false, APPLIED
        """)
    void aDecisionFitsTheCaseAndItsRow(Reason reason, State state, Decision decision, boolean canAsk, Result expected) {
        StoredCase parked = forPerson(reason);

        assertThat(rules(decision, parked, state == null ? null : row(state, 1, false))
                        .judge(parked.view(), canAsk))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @EnumSource
    void nothingIsDecidedWhileTheOwnerLivesOrAboutAnEarlierAttempt(Decision decision) {
        StoredCase seen = forPerson(Reason.UNKNOWN);
        StoredCase later = stored(seen.state(), 2, 0);

        assertThat(rules(decision, seen, row(State.UNKNOWN, 1, true)).judge(seen.view(), true))
                .isEqualTo(Result.RUNNING);
        assertThat(rules(decision, later, row(State.UNKNOWN, 2, false)).judge(seen.view(), true))
                .isEqualTo(Result.OUTDATED);
    }

    @Test
    void aContestIsNeverLeftToTheReconciler() {
        StoredCase contested = stored(CaseState.contestedDoubt(), 1, 0);

        assertThat(rules(Decision.RECONCILE, contested, row(State.UNKNOWN, 1, false))
                        .judge(contested.view(), true))
                .isEqualTo(Result.NEEDS_VERDICT);
    }

    @Test
    void ofTwoPeopleTheSecondIsToldWhetherTheFirstHasSaidTheSame() {
        StoredCase seen = forPerson(Reason.UNKNOWN);
        StoredCase cleared = stored(seen.state().cleared(10, RETRY.tries()), 1, 1);
        StoredCase closed = stored(seen.state().closed(false), 1, 1);
        InboxRow failed = row(State.FAILED, 1, false);

        assertThat(Stream.of(
                                rules(Decision.DID_NOT_HAPPEN, cleared, failed, Decision.DID_NOT_HAPPEN),
                                rules(Decision.SUCCEEDED, cleared, failed, Decision.DID_NOT_HAPPEN),
                                rules(Decision.DISCARD, closed, null, Decision.DISCARD),
                                rules(Decision.SUCCEEDED, closed, null, Decision.DISCARD))
                        .map(second -> second.judge(seen.view(), false)))
                .containsExactly(
                        Result.ALREADY_PENDING,
                        Result.DECIDED_MEANWHILE,
                        Result.ALREADY_CLOSED,
                        Result.CLOSED_OTHERWISE);
    }

    @Test
    void aCaseSpeaksOnlyForItsOwnAttemptAndAHeldOneWritesARow() {
        StoredCase doubt = forPerson(Reason.UNKNOWN);

        assertThat(rules(Decision.DISCARD, doubt, row(State.UNKNOWN, 1, false)).speaksForRow())
                .isTrue();
        assertThat(rules(Decision.DISCARD, doubt, row(State.UNKNOWN, 2, false)).speaksForRow())
                .isFalse();
        assertThat(rules(Decision.DISCARD, forPerson(Reason.HELD), null).needsNewRow())
                .isTrue();
        assertThat(rules(Decision.DISCARD, forPerson(Reason.CONFLICT), null).needsNewRow())
                .isFalse();
    }
}
