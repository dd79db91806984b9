package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class CasesTest extends StoreContract {
    private void awaitAllClosed() {
        eventually(() -> assertThat(rig.openCases()).isEmpty());
    }

    private Records losingReplies(boolean reconciles) {
        Records records = new Records(rig, EXTERNAL, reconciles);
        records.listener = record -> {
            if (Delivery.current().attempt() == 1 && record.startsWith("lost")) {
                throw new SocketTimeoutException();
            }
            return rig.book(record);
        };
        return records;
    }

    @Test
    void eachVerdictHasItsConsequence() {
        Records records = losingReplies(true);
        records.ordered = false;
        AtomicInteger asks = new AtomicInteger();
        records.reconciler = record -> {
            rig.book("found " + record);
            return record.equals("lost reply")
                    ? Verdict.happened()
                    : asks.incrementAndGet() == 1 ? Verdict.cannotTell() : Verdict.didNotHappen();
        };

        records.send("lost reply");
        records.send("lost request");

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("found lost reply", "lost request");
        Operator.Detail detail = rig.operator().show(2).orElseThrow();
        assertThat(detail.history())
                .extracting(Case.Event::action)
                .containsExactly("parked as UNKNOWN", "cannot tell", "did not happen", "succeeded");
        assertThat(detail.original().value()).isNull();
    }

    @Test
    void aDoubtThatKeepsComingBackIsAskedAboutTenTimesAndThenWaitsForAPerson() {
        Records records = new Records(rig, EXTERNAL, true);
        AtomicInteger asks = new AtomicInteger();
        records.listener = record -> {
            throw new SocketTimeoutException();
        };
        records.reconciler = record -> asks.incrementAndGet() <= 2 ? Verdict.cannotTell() : Verdict.didNotHappen();

        records.send("A");

        eventually(() -> assertThat(rig.openCases()).singleElement().matches(parked -> parked.due() == null));
        assertThat(asks).hasValue(10);
    }

    @Test
    void didNotHappenIsNotBelievedBeforeARequestInFlightCouldLand() {
        rig.settings.setReconcileAfter(Duration.ofHours(1));
        Records records = losingReplies(true);
        AtomicInteger asks = new AtomicInteger();
        records.reconciler = record -> asks.incrementAndGet() == 1 ? Verdict.didNotHappen() : Verdict.happened();
        records.send("lost");
        Case parked = rig.awaitCase(Reason.UNKNOWN);
        Instant muchLater = Instant.now().plusSeconds(1800);
        assertThat(parked.due()).isAfter(muchLater);

        rig.decide(parked, Decision.RECONCILE);
        eventually(() -> assertThat(rig.openCases())
                .singleElement()
                .matches(now -> asks.get() == 1 && now.due().isAfter(muchLater)));
        rig.decide(parked, Decision.REPLAY);

        awaitAllClosed();
        assertThat(rig.ledger()).isEmpty();
    }

    @Test
    void aDoubtRunsBlindOnlyWhenSomebodySaysThatItDidNotHappen() {
        Records records = new Records(rig, EXTERNAL, false);
        AtomicInteger runs = new AtomicInteger();
        records.listener = record -> {
            throw new SocketTimeoutException("run " + runs.incrementAndGet());
        };
        records.send("A");
        Case first = rig.awaitCase(Reason.UNKNOWN);

        assertThat(rig.decide(first, Decision.REPLAY)).isEqualTo(Decision.Result.NEEDS_VERDICT);
        assertThat(rig.decide(first, Decision.DID_NOT_HAPPEN)).isEqualTo(Decision.Result.APPLIED);
        eventually(() -> assertThat(rig.openCases()).singleElement().matches(parked -> parked.attempt() == 2));

        assertThat(rig.decide(first, Decision.DID_NOT_HAPPEN)).isEqualTo(Decision.Result.OUTDATED);
        assertThat(runs).hasValue(2);
    }

    @Test
    void twoOperatorsAndTwoWorkersReplayOneCaseOnce() throws Exception {
        List<Records> instances =
                List.of(new Records(rig, TRANSACTIONAL, false), new Records(rig, TRANSACTIONAL, false));
        instances.get(0).sendAndPark("A");
        Case parked = rig.awaitCase(Reason.FAILED);

        assertThat(Rig.race(2, i -> () -> rig.decide(parked, Decision.REPLAY)))
                .containsOnlyOnce(Decision.Result.APPLIED);

        awaitAllClosed();
        assertThat(rig.decide(parked, Decision.REPLAY)).isEqualTo(Decision.Result.ALREADY_CLOSED);
        assertThat(rig.ledger()).containsExactly("A");
    }

    @Test
    void aFailedCaseClosesWhenACopySucceedsAndItsOwnPositionNeverRuns() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.sendAndPark("A");
        Case parked = rig.awaitCase(Reason.FAILED);

        assertThat(records.deliver(parked.position())).isEqualTo(new Outcome.Parked<>(Reason.FAILED, null));
        assertThat(records.send("A")).isInstanceOf(Outcome.Ran.class);

        assertThat(rig.decide(parked, Decision.REPLAY)).isEqualTo(Decision.Result.ALREADY_CLOSED);
        assertThat(rig.ledger()).containsExactly("A");
    }

    @Test
    void aConflictOrARecordWithoutAKeyRunsOnceByItsPositionAndTouchesNoOtherRow() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        Stream.of("A:1", "A:2", "A:3", ":x", ":x", "B").forEach(records::send);
        List<Case> cases = rig.openCases();
        assertThat(cases)
                .extracting(Case::reason)
                .containsExactly(Reason.CONFLICT, Reason.CONFLICT, Reason.NO_KEY, Reason.NO_KEY);

        rig.decide(cases.get(1), Decision.DISCARD);
        rig.operator().decisions(Decision.REPLAY, "tester", "").submit(CaseFilter.open(Rig.SCOPE));

        awaitAllClosed();
        cases.forEach(closed -> records.deliver(closed.position()));
        assertThat(records.send("A:1")).isEqualTo(new Outcome.Duplicate<>(null, false));
        assertThat(rig.ledger()).containsExactlyInAnyOrder("A:1", "B", "A:2", ":x", ":x");
    }

    @Test
    void versionsKeepTheirOrderWhenTheFirstIsSettledJustAsTheThirdArrives() throws Exception {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.sendAndPark("1");
        assertThat(records.send("2")).isEqualTo(new Outcome.Parked<>(Reason.HELD, null));
        Case first = rig.awaitCase(Reason.FAILED);
        Thread consumer = Thread.currentThread();
        // The third has decided to wait. Before it is stored, everything that it waits for goes away.
        rig.faults.intercept(statement -> {
            if (Thread.currentThread().equals(consumer) && statement.inserts("dedup_case")) {
                rig.decide(first, Decision.REPLAY);
                eventually(() -> assertThat(rig.db.number("SELECT COUNT(order_hash) FROM dedup_case"))
                        .isZero());
            }
            return statement.proceed();
        });

        assertThat(records.send("3")).isEqualTo(new Outcome.Parked<>(Reason.HELD, null));

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("1", "2", "3");
        assertThat(records.published).extracting(Case::reason).doesNotContain(Reason.HELD);
    }

    @Test
    void aHeldRecordThatKeepsFailingIsRetriedThenParkedAndHoldsTheRest() {
        rig.settings.getRetry().setTries(2);
        rig.settings.setMaxHeld(2);
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.listener = record -> rig.book(record.equals("bad") ? null : record);
        records.sendAndPark("first");
        records.send("bad");
        records.send("good");
        assertThat(records.send("too many")).isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.TOO_MANY_HELD));

        rig.decide(rig.awaitCase(Reason.FAILED), Decision.DISCARD);
        Case bad = rig.awaitCase(Reason.FAILED);
        assertThat(bad.attempt()).isEqualTo(2);
        assertThat(rig.operator().show(bad.id()).orElseThrow().behind())
                .extracting(held -> held.key().label())
                .containsExactly("good");
        eventually(() -> assertThat(records.published).extracting(Case::id).contains(bad.id()));
        assertThat(rig.ledger()).isEmpty();
        rig.decide(bad, Decision.SUCCEEDED);

        awaitAllClosed();
        assertThat(records.send("first")).isEqualTo(new Outcome.Duplicate<>(null, true));
        assertThat(records.send("bad")).isEqualTo(new Outcome.Duplicate<>(null, false));
        assertThat(rig.ledger()).containsExactly("good");
    }

    @ParameterizedTest
    @EnumSource(Effects.class)
    void aWorkerThatDiesInAReplayLeavesTheCaseOpenWithItsBytes(Effects effects) {
        rig.settings.setLease(Duration.ofMillis(500));
        Records survivor = new Records(rig, effects, effects == EXTERNAL);
        survivor.ready = false;
        survivor.reconciler = record -> Verdict.didNotHappen();
        FaultyDataSource line = new FaultyDataSource(rig.db.pool(pool -> {}));
        CountDownLatch died = new CountDownLatch(1);
        Records dying = new Records(
                rig.own(Deduplicator.builder(line).settings(rig.settings).build()),
                effects,
                effects == EXTERNAL,
                record -> {
                    line.intercept(any -> {
                        throw any.cut();
                    });
                    died.countDown();
                    return new JdbcTemplate(line).update("INSERT INTO ledger (entry) VALUES (?)", "half done");
                });
        dying.sendAndPark("A");
        dying.topic.clear();
        Case parked = rig.awaitCase(Reason.FAILED);

        rig.decide(parked, Decision.REPLAY);
        Assertions.assertDoesNotThrow(() -> died.await());

        assertThat(rig.operator().show(parked.id()).orElseThrow().original().value())
                .asString(UTF_8)
                .isEqualTo("A");
        survivor.ready = true;
        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whenTheReconcilerAndTheSlowOwnerBothFinishTheRowsAreWrittenOnce(boolean ownerWins) {
        rig.silenceOwners();
        Records records = new Records(rig, EXTERNAL, true);
        CountDownLatch asked = new CountDownLatch(1);
        CountDownLatch ownerDone = new CountDownLatch(1);
        records.reconciler = record -> {
            rig.book("reconciler");
            asked.countDown();
            if (ownerWins) {
                ownerDone.await();
            }
            return Verdict.happened();
        };
        records.listener = record -> {
            rig.book("owner");
            asked.await();
            if (!ownerWins) {
                awaitAllClosed();
            }
            return null;
        };

        assertThat(records.send("A")).isInstanceOf(ownerWins ? Outcome.Ran.class : Outcome.Duplicate.class);
        ownerDone.countDown();

        // A later case is worked on only after the reconciler's transaction has ended.
        records.listener = rig::book;
        records.sendAndPark("later");
        rig.decide(rig.awaitCase(Reason.FAILED), Decision.REPLAY);
        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly(ownerWins ? "owner" : "reconciler", "later");
    }

    @Test
    void aRecordThatHasBecomeUnreadableLeavesItsEarlierSuccessStanding() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        String position = records.append("A");
        Function<Key, Operation> keyed = key ->
                Operation.ofRecord(key, Fingerprint.NONE, Position.parse(position), null, null, () -> Original.NONE);
        Key byPosition = Key.ofPosition(Rig.SCOPE, position);
        records.engine.deliver(keyed.apply(byPosition), records.work(List.of("A")));

        records.engine.park(keyed.apply(Key.none(Rig.SCOPE, position, "Unreadable")), new IllegalStateException());

        assertThat(records.engine.status(null, byPosition.hash()).orElseThrow().state())
                .isEqualTo(State.SUCCEEDED);
    }

    @Test
    void aCopysDoubtIsAskedAboutAheadOfItsOwnFailedCaseWhichCannotBeDecidedMeanwhile() {
        Records records = losingReplies(true);
        records.ready = false;
        records.reconciler = record -> Verdict.happened(rig.book("found"));
        records.listener = record -> {
            throw new SocketTimeoutException();
        };
        records.sendAndPark("A");
        records.send("A");

        assertThat(rig.decide(rig.awaitCase(Reason.FAILED), Decision.DISCARD)).isEqualTo(Decision.Result.COPY_IN_DOUBT);
        records.ready = true;

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("found");
    }

    @Test
    void theTimeForARequestToLandBeginsWhenItsOwnerGivesUpEvenIfTheCaseIsOlder() {
        rig.silenceOwners();
        Records records = new Records(rig, EXTERNAL, false);
        records.listener = record -> {
            rig.awaitCase(Reason.UNKNOWN);
            rig.db.jdbc().update("UPDATE dedup_inbox SET changed_ms = 0");
            throw new SocketTimeoutException();
        };

        records.send("A");

        assertThat(rig.db.number("SELECT changed_ms FROM dedup_inbox")).isGreaterThan(1);
    }

    @Test
    void anOwnerWithAnOutdatedViewCannotRunAHeldRecordThatWasDiscarded() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.ready = false;
        String position = records.append("held");

        try (LookAhead outdated = records.engine.lookAhead(List.of(records.operation(position)))) {
            records.sendAndPark("first");
            records.deliver(position);
            rig.decide(rig.awaitCase(Reason.HELD), Decision.DISCARD);

            assertThat(outdated.deliver(records.operation(position), records.work(List.of("held"))))
                    .isInstanceOf(Outcome.Duplicate.class);
        }
        assertThat(rig.ledger()).isEmpty();
    }

    @Test
    void aCaseWithoutBytesSaysSoNeverRunsAndTakesThemFromARedelivery() {
        rig.silenceOwners();
        Records records = new Records(rig, EXTERNAL, false);
        String position = records.append("A");
        InboxTable.Terms abandoned = new InboxTable.Terms(Rig.SCOPE, InboxTransition.CLAIM, 1L, false);
        rig.store().inTransaction(tables -> {
            tables.inbox().insert(List.of(records.operation(position)), abandoned);
            records.topic.clear();
        });

        Case parked = rig.awaitCase(Reason.UNKNOWN);
        assertThat(parked.kept()).isEqualTo(Original.Kept.NONE);
        rig.decide(parked, Decision.DID_NOT_HAPPEN);
        eventually(() -> assertThat(rig.decide(parked, Decision.REPLAY)).isEqualTo(Decision.Result.NO_BYTES));
        records.topic.put(position, "A");
        records.deliver(position);
        rig.decide(parked, Decision.REPLAY);

        awaitAllClosed();
        assertThat(rig.ledger()).containsExactly("A");
    }
}
