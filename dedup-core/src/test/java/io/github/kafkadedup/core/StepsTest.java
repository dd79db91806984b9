package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.internal.store.InboxTable;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionDefinition;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class StepsTest extends StoreContract {
    record Receipt(String number) {}

    /** The outside effects, in order. */
    private final List<String> effects = new CopyOnWriteArrayList<>();

    private final Map<String, Exception> before = new ConcurrentHashMap<>();
    private final Map<String, Exception> after = new ConcurrentHashMap<>();

    private void failOnce(Map<String, Exception> at, String name) throws Exception {
        Exception failure = at.remove(name);
        if (failure != null) {
            throw failure;
        }
    }

    private Receipt effect(String name) throws Exception {
        failOnce(before, name);
        effects.add(name);
        failOnce(after, name);
        return new Receipt("r-" + name);
    }

    private Receipt call(Step step, String name) throws Exception {
        return step.retryOn(ConnectException.class).call(Receipt.class, key -> effect(name));
    }

    private Receipt plain(String name) throws Exception {
        return call(Step.named(name), name);
    }

    private Receipt reconciled(String name) throws Exception {
        return call(
                Step.named(name)
                        .reconcile(key -> effects.contains(name)
                                ? Verdict.happened(new Receipt("r-" + name))
                                : Verdict.didNotHappen()),
                name);
    }

    private String book(String entry) throws Exception {
        rig.book(entry);
        failOnce(after, "row");
        return entry;
    }

    private Records records(Records.Step<?> listener) {
        return new Records(rig.instance(), STEPS, false, listener);
    }

    private String appendWithExpiredClaim(Records records, boolean stepped) {
        String position = records.append("order");
        rig.store()
                .tables()
                .inbox()
                .insert(
                        List.of(records.operation(position)),
                        new InboxTable.Terms(Rig.SCOPE, InboxTransition.CLAIM, -1L, stepped));
        return position;
    }

    private void awaitSettled(String... ledger) {
        eventually(() -> assertThat(rig.openCases()).isEmpty());
        assertThat(rig.ledger()).containsExactly(ledger);
    }

    private Case awaitPerson() {
        eventually(() -> assertThat(rig.openCases()).singleElement().matches(Case::waitsForPerson));
        return rig.openCases().get(0);
    }

    private String lastNote(Case parked) {
        List<Case.Event> history =
                rig.operator().show(parked.id()).orElseThrow().history();
        return history.get(history.size() - 1).note();
    }

    private Decision.Result succeed(Case parked, String json) {
        return rig.operator()
                .decisions(Decision.SUCCEEDED, "tester", "")
                .stepResult(json)
                .submit(parked);
    }

    @Test
    void afterAFailureFinishedStepsReturnTheirResultsAndTheJournalGoesWithTheSuccess() {
        Records records = records(
                record -> book(plain("charge").number() + " " + plain("mail").number()));
        before.put("mail", new ConnectException());
        after.put("row", new IOException());
        String position = records.append("order");

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        assertThat(records.deliver(position)).isInstanceOf(Outcome.Ran.class);

        assertThat(effects).containsExactly("charge", "mail");
        assertThat(rig.ledger()).containsExactly("r-charge r-mail");
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
        eventually(() ->
                assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_step")).isZero());
    }

    /** A downstream has these keys, and reconcilers ask by them, so they can never change. */
    @Test
    void aStepsKeyIsAStoredFormat() throws Exception {
        List<String> keys = new ArrayList<>();

        rig.scope(STEPS)
                .key("acme", 7)
                .run(() -> Stream.of("charge", "mail")
                        .forEach(name -> Step.named(name).run(keys::add)));

        assertThat(keys)
                .containsExactly("f7080260-e80c-81c4-a964-9400f4762316", "65f03232-bacd-8257-ac0f-a7f1b46eeee0");
    }

    @Test
    void aLostRequestAndALostReplyAreEachSettledAtTheirStep() {
        after.put("charge", new SocketTimeoutException());
        before.put("ship", new SocketTimeoutException());

        Records records = records(record -> book(record + " "
                + reconciled("charge").number() + " " + reconciled("ship").number()));

        assertThat(records.send("order")).isInstanceOf(Outcome.Parked.class);
        awaitSettled("order r-charge r-ship");
        assertThat(effects).containsExactly("charge", "ship");
        assertThat(rig.operator().show(1).orElseThrow().history())
                .extracting(Case.Event::action)
                .containsExactly("parked as UNKNOWN", "happened", "parked as UNKNOWN", "did not happen", "succeeded");
    }

    @Test
    void catchingTheExceptionNeitherEndsTheDoubtNorLetsAnotherStepStart() {
        after.put("charge", new SocketTimeoutException());

        Outcome<Object> outcome = records(record -> {
                    plain("reserve");
                    assertThatThrownBy(() -> plain("charge")).isInstanceOf(SocketTimeoutException.class);
                    assertThatThrownBy(() -> plain("mail")).hasMessageContaining("cannot start");
                    return book(record);
                })
                .send("order");

        assertThat(outcome)
                .isInstanceOfSatisfying(
                        Outcome.Parked.class,
                        parked -> assertThat(parked.cause()).isInstanceOf(SocketTimeoutException.class));
        assertThat(effects).containsExactly("reserve", "charge");
        assertThat(rig.ledger()).isEmpty();
        Case parked = awaitPerson();
        assertThat(parked.step()).isEqualTo("charge");
        assertThat(rig.operator().show(parked.id()).orElseThrow().steps())
                .containsExactly(
                        new Case.JournalEntry("reserve", State.SUCCEEDED, true, "{\"number\":\"r-reserve\"}"),
                        new Case.JournalEntry("charge", State.UNKNOWN, true, null));
    }

    @Test
    void aPersonSettlesOneStepAndTheWorkGoesOn() {
        after.put("charge", new SocketTimeoutException());
        before.put("mail", new SocketTimeoutException());
        records(record -> {
                    Receipt receipt = plain("charge");
                    Step.named("mail").run(key -> effect("mail"));
                    return book(receipt.number());
                })
                .send("order");

        Case charge = awaitPerson();
        assertThat(rig.decide(charge, Decision.SUCCEEDED)).isEqualTo(Decision.Result.NEEDS_RESULT);
        assertThatThrownBy(() -> succeed(charge, "by hand")).hasMessageContaining("not JSON");
        assertThat(succeed(charge, "{\"number\": \"by hand\"}")).isEqualTo(Decision.Result.APPLIED);

        eventually(() -> assertThat(rig.openCases()).extracting(Case::step).containsExactly("mail"));
        assertThat(succeed(charge, "{}")).as("the same decision again").isEqualTo(Decision.Result.OUTDATED);
        assertThat(succeed(awaitPerson(), "{}")).isEqualTo(Decision.Result.TAKES_NO_RESULT);
        assertThat(rig.decide(awaitPerson(), Decision.DID_NOT_HAPPEN)).isEqualTo(Decision.Result.APPLIED);

        awaitSettled("by hand");
        assertThat(effects).containsExactly("charge", "mail");
    }

    @Test
    void aDerivedFieldDoesNotMakeAResultUnreadable() {
        record Total(int cents) {
            @JsonProperty
            public boolean isFree() {
                return cents == 0;
            }
        }
        after.put("row", new IllegalStateException("after the step"));
        Records records = records(record -> book(
                "" + Step.named("total").call(Total.class, key -> new Total(5)).cents()));
        String position = records.append("order");

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        assertThat(records.deliver(position).succeeded()).isTrue();
        assertThat(rig.ledger()).containsExactly("5");
    }

    @Test
    void theReconcilerOfWorkThatIsNoLongerStepsIsNotAskedAboutAStep() {
        Records records = new Records(rig, EXTERNAL, true);
        records.reconciler = record -> Verdict.happened(rig.book(record));
        String position = appendWithExpiredClaim(records, true);

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Parked.class);

        assertThat(lastNote(awaitPerson())).contains("no longer has effects = STEPS");
        assertThat(rig.ledger()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"[1]", "{\"numbr\": \"misspelt\"}"})
    void aResultThatDoesNotFitComesBackToThePerson(String result) {
        after.put("charge", new SocketTimeoutException());
        records(record -> book(plain("charge").number())).send("order");

        succeed(awaitPerson(), result);

        eventually(() -> assertThat(rig.openCases())
                .singleElement()
                .matches(parked -> parked.error().contains("cannot be read as")));
        succeed(awaitPerson(), "{\"number\": \"second try\"}");
        awaitSettled("second try");
        assertThat(effects).containsExactly("charge");
    }

    @Test
    void happenedWithoutAResultWaitsForAPerson() {
        after.put("charge", new SocketTimeoutException());

        records(record -> call(Step.named("charge").reconcile(key -> Verdict.happened()), "charge"))
                .send("order");

        assertThat(lastNote(awaitPerson())).contains("gives no result");
    }

    @Test
    void aRepeatableStepIsRunAgainWithItsKeyAndNoCase() {
        List<String> keys = new ArrayList<>();
        after.put("mail", new SocketTimeoutException());
        Records records = records(record -> {
            plain("charge");
            var unused = catchThrowable(() -> Step.named("mail").repeatable().run(key -> {
                keys.add(key);
                effect("mail");
            }));
            return book(record);
        });
        String position = records.append("order");

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        assertThat(records.deliver(position)).isInstanceOf(Outcome.Ran.class);

        assertThat(effects).containsExactly("charge", "mail", "mail");
        assertThat(keys).containsExactly(keys.get(0), keys.get(0));
    }

    @Test
    void aStepThatHadNoEffectMayBeCaughtAndTriedAgain() {
        before.put("charge", new ConnectException());

        Outcome<Object> outcome = records(record -> {
                    assertThatThrownBy(() -> plain("charge")).isInstanceOf(ConnectException.class);
                    return book(plain("charge").number());
                })
                .send("order");

        assertThat(outcome).isInstanceOf(Outcome.Ran.class);
        assertThat(effects).containsExactly("charge");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRunThatWentOnWithAnotherStepInItsPlaceDoesSoAgain(boolean backupEndsInDoubt) {
        before.put("primary", new ConnectException());
        after.put(backupEndsInDoubt ? "backup" : "row", new SocketTimeoutException());
        Records records = records(record -> {
            try {
                return book(plain("primary").number());
            } catch (ConnectException e) {
                return book(reconciled("backup").number());
            }
        });

        records.send("order");
        records.deliver("topic/0/0/0");

        awaitSettled("r-backup");
        assertThat(effects).containsExactly("backup");
    }

    @Test
    void aKeyWhoseOnlyStepHadNoEffectTakesCorrectedContent() {
        before.put("charge", new ConnectException());
        Records records = records(record -> plain("charge"));
        records.send("order");

        assertThat(records.send("order:corrected")).isInstanceOf(Outcome.Ran.class);
    }

    @Test
    void sayingSucceededTwiceDoesNotSkipTheRestOfTheWork() {
        after.put("mail", new SocketTimeoutException());
        Records records = records(record -> {
            Step.named("mail").run(key -> effect("mail"));
            return book(record);
        });
        records.ready = false;
        records.send("order");
        rig.decide(awaitPerson(), Decision.SUCCEEDED);

        assertThat(rig.decide(rig.openCases().get(0), Decision.SUCCEEDED)).isEqualTo(Decision.Result.ALREADY_PENDING);

        records.ready = true;
        awaitSettled("order");
    }

    /** Leaves a journal of these finished steps, as the release before a deploy would. */
    private Records afterSteps(String... names) {
        Records records = records(record -> {
            for (String name : names) {
                plain(name);
            }
            throw new IOException();
        });
        assertThat(records.deliver(records.append("order"))).isInstanceOf(Outcome.Failed.class);
        return records;
    }

    private void deploy(Records records, String... names) {
        records.listener = record -> {
            StringJoiner receipts = new StringJoiner(" ");
            for (String name : names) {
                receipts.add(reconciled(name).number());
            }
            return book(receipts.toString());
        };
    }

    @Test
    void aStepAddedBehindTheFinishedOnesRunsAndOneRemovedAtTheEndIsNotMissed() {
        Records records = afterSteps("charge", "mail");
        deploy(records, "charge", "mail", "ship");
        after.put("row", new IOException());
        records.deliver("topic/0/0/0");
        deploy(records, "mail", "charge");

        records.deliver("topic/0/0/0");

        awaitSettled("r-mail r-charge");
        assertThat(effects).containsExactly("charge", "mail", "ship");
    }

    @Test
    void aRenamedStepDoesNotRunAgainAndItsReconcilerIsNotAsked() {
        Records records = afterSteps("charge");
        deploy(records, "pay", "mail");

        records.deliver("topic/0/0/0");

        Case parked = awaitPerson();
        assertThat(parked.step()).isEqualTo("pay");
        assertThat(parked.error()).contains("pay is new", "finished step charge");
        rig.decide(parked, Decision.RECONCILE);
        eventually(() -> assertThat(rig.openCases())
                .singleElement()
                .matches(again -> again.attempt() > parked.attempt() && again.waitsForPerson()));
        assertThat(effects).containsExactly("charge");

        succeed(awaitPerson(), "{\"number\": \"r-charge\"}");
        eventually(() -> assertThat(rig.openCases()).extracting(Case::step).containsExactly("mail"));
        rig.decide(awaitPerson(), Decision.DID_NOT_HAPPEN);
        awaitSettled("r-charge r-mail");
        assertThat(effects).containsExactly("charge", "mail");
    }

    @Test
    void aStepAddedInFrontWaitsUntilTheDeployIsRolledBack() {
        Records records = afterSteps("charge");
        deploy(records, "check", "charge");
        records.deliver("topic/0/0/0");
        Case parked = awaitPerson();

        deploy(records, "charge", "ship");
        after.put("ship", new SocketTimeoutException());
        rig.decide(parked, Decision.REPLAY);

        awaitSettled("r-charge r-ship");
        assertThat(effects).containsExactly("charge", "ship");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "pay"})
    void theWorkDoesNotSucceedPastADoubtfulStepThatIsRemovedOrRenamed(String instead) {
        after.put("charge", new SocketTimeoutException());
        Records records = records(record -> reconciled("charge"));
        records.ready = false;
        records.send("order");

        deploy(records, instead.isEmpty() ? new String[0] : new String[] {instead});
        records.ready = true;

        assertThat(lastNote(awaitPerson())).contains("charge is in doubt", "renamed or removed");
        assertThat(effects).containsExactly("charge");
        assertThat(rig.ledger()).isEmpty();
    }

    @Test
    void workThatIsNoLongerStepsDoesNotRunPastAJournal() {
        afterSteps("charge");

        Outcome<Object> outcome = new Records(rig, EXTERNAL, false).send("order");

        assertThat(outcome)
                .isInstanceOfSatisfying(
                        Outcome.Failed.class,
                        failed -> assertThat(failed.cause()).hasMessageContaining("no longer has effects = STEPS"));
    }

    @Test
    void anExternalAttemptThatDiedStaysADoubtWhenTheWorkGetsSteps() {
        Records records = records(record -> book(reconciled("charge").number()));
        String position = appendWithExpiredClaim(records, false);

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Parked.class);

        assertThat(lastNote(awaitPerson())).contains("from before the work had steps");
        assertThat(effects).isEmpty();
    }

    @Test
    void otherContentUnderAKeyWithAJournalIsAConflict() {
        Records records = afterSteps("charge");

        assertThat(records.send("order:another amount")).isEqualTo(new Outcome.Parked<>(Reason.CONFLICT, null));
    }

    @Test
    void thePurgeKeepsAKeyWithAJournalAndDiscardingErasesThat() {
        rig.settings.setRetention("1ms");
        Records records = afterSteps("charge");
        rig.db.jdbc().update("UPDATE dedup_inbox SET changed_ms = 0");

        assertThat(rig.operator().purge(Rig.SCOPE, progress -> {}).rows()).isZero();

        records.engine.park(records.operation("topic/0/0/0"), new IOException());
        rig.decide(awaitPerson(), Decision.DISCARD);
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_step")).isZero();
    }

    /** Has an owner that seems dead stop at a point, while another instance takes its record. */
    private Outcome<Object> withAStalledOwner(Function<Runnable, Records.Step<?>> first, Records.Step<?> second)
            throws Exception {
        CompletableFuture<Object> stalled = new CompletableFuture<>();
        CompletableFuture<Object> mayGoOn = new CompletableFuture<>();
        Records owner = records(first.apply(() -> {
            stalled.complete(true);
            mayGoOn.join();
        }));
        owner.ready = false;
        Records other = records(second);
        other.append("order");
        Future<Outcome<Object>> late = Rig.async(() -> owner.send("order"));
        stalled.get();
        rig.silenceOwners();
        Rig.untilSettled(() -> other.deliver("topic/0/0/0"));
        rig.faults.heal();
        eventually(() -> assertThat(rig.ledger()).isNotEmpty());
        mayGoOn.complete(true);
        return late.get();
    }

    private Object chargeAndShip(String record) throws Exception {
        reconciled("charge");
        reconciled("ship");
        return book(record);
    }

    @Test
    void anOwnerThatStallsBetweenStepsLeavesNoDoubtAndCannotStartTheNext() throws Exception {
        Outcome<Object> late = withAStalledOwner(
                stall -> record -> {
                    reconciled("charge");
                    stall.run();
                    return reconciled("ship");
                },
                this::chargeAndShip);

        assertThat(late).isInstanceOf(Outcome.Deferred.class);
        assertThat(effects).containsExactly("charge", "ship");
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @Test
    void oneThatStallsAfterItsCallIsReconciledAndContestsNothing() throws Exception {
        Outcome<Object> late = withAStalledOwner(
                stall -> record -> Step.named("charge")
                        .reconcile(key -> Verdict.cannotTell())
                        .call(Receipt.class, key -> {
                            Receipt receipt = effect("charge");
                            stall.run();
                            return receipt;
                        }),
                this::chargeAndShip);

        assertThat(late).isInstanceOf(Outcome.Deferred.class);
        awaitSettled("order");
        assertThat(effects).containsExactly("charge", "ship");
    }

    @Test
    void oneThatCallsAfterItWasDeclaredNotToHaveIsContested() throws Exception {
        withAStalledOwner(
                stall -> record -> Step.named("charge")
                        .reconcile(key -> Verdict.cannotTell())
                        .call(Receipt.class, key -> {
                            stall.run();
                            return effect("charge");
                        }),
                this::chargeAndShip);

        assertThat(effects).containsExactly("charge", "ship", "charge");
        assertThat(awaitPerson()).matches(parked -> parked.contested() && "charge".equals(parked.step()));
    }

    /** The step has no reconciler, so any false doubt would need a person. */
    @Test
    void aConnectionThatIsCutAtAnyWriteLeavesNoDoubt() {
        Assumptions.assumeTrue(kind != DatabaseKind.H2, "It has no connections to cut");
        Records records = records(record -> book(
                plain(record + " charge").number() + plain(record + " ship").number()));
        Thread own = Thread.currentThread();
        // The claim, the start and the end of each step, and the success and the commit, which PostgreSQL gets
        // together.
        int cuts = isMySql() ? 14 : 12;
        for (int cut = 0; cut < cuts; cut++) {
            int target = cut / 2;
            boolean afterIt = cut % 2 == 1;
            AtomicInteger writes = new AtomicInteger();
            rig.faults.intercept(call -> {
                boolean counts = Thread.currentThread().equals(own)
                        && (call.isCommit()
                                || call.insertsOrUpdates("dedup_inbox")
                                || call.insertsOrUpdates("dedup_step"));
                boolean here = counts && writes.getAndIncrement() == target;
                Object answer = here && !afterIt ? null : call.proceed();
                if (here) {
                    throw call.cut();
                }
                return answer;
            });
            String position = records.append("order " + cut);

            assertThat(records.deliver(position)).as("cut %d", cut).isInstanceOf(Outcome.Deferred.class);
            assertThat(Rig.untilSettled(() -> records.deliver(position)).succeeded())
                    .as("cut %d", cut)
                    .isTrue();
        }

        assertThat(effects).hasSize(2 * cuts).doesNotHaveDuplicates();
        assertThat(rig.ledger()).hasSize(cuts).doesNotHaveDuplicates();
        assertThat(rig.db.number("SELECT COUNT(*) FROM dedup_case")).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStepCommitsNoRowOfTheWork(boolean rowFirst) {
        after.put("row", new IllegalStateException("after the step and the row"));
        Records records = records(record -> {
            if (rowFirst) {
                rig.book("in front");
            }
            return book(plain("charge").number());
        });
        String position = records.append("order");

        assertThat(records.deliver(position)).isInstanceOf(Outcome.Failed.class);
        assertThat(rig.ledger()).isEmpty();

        assertThat(Rig.untilSettled(() -> records.deliver(position)).succeeded())
                .isTrue();
        assertThat(effects).containsExactly("charge");
    }

    @Test
    void aStepsEndUsesTheIndexAlthoughAVacuumHasFoundTheJournalEmpty() {
        Assumptions.assumeTrue(kind == DatabaseKind.POSTGRESQL, "Only it keeps plans");
        Records records = records(record -> plain("charge"));
        rig.db.jdbc().execute("""
        CREATE TABLE seen (index_scans BIGINT);
        CREATE FUNCTION note() RETURNS TRIGGER LANGUAGE plpgsql AS
        'BEGIN INSERT INTO seen VALUES (pg_stat_get_xact_numscans(''dedup_step_pkey''::regclass)); RETURN NEW; END';
        CREATE TRIGGER noted AFTER UPDATE ON dedup_step FOR EACH ROW EXECUTE FUNCTION note()
        """);
        rig.db.jdbc().execute("VACUUM ANALYZE dedup_step");

        records.send("order");

        assertThat(rig.db.number("SELECT index_scans FROM seen")).isPositive();
    }

    @Test
    void stepsWorkUnderSnapshotIsolation() throws Exception {
        DefaultTransactionDefinition snapshot = new DefaultTransactionDefinition();
        snapshot.setIsolationLevel(TransactionDefinition.ISOLATION_REPEATABLE_READ);
        Scope scope =
                rig.instance().scope(Rig.SCOPE, STEPS).transaction(snapshot).open();

        Outcome<Receipt> outcome = scope.key("order").run(Receipt.class, () -> {
            rig.jdbc.queryForList("SELECT * FROM dedup_inbox");
            return plain("charge");
        });

        assertThat(outcome).isEqualTo(new Outcome.Ran<>(new Receipt("r-charge")));
    }

    @Test
    void theRetryOfADirectCallAsksAtTheStepAndGoesOn() throws Exception {
        Scope.Call call = rig.scope(STEPS).key("order");
        after.put("charge", new SocketTimeoutException());
        Callable<String> work = () -> {
            List<Receipt> reserved = Step.named("reserve")
                    .call(new ParameterizedTypeReference<List<Receipt>>() {}, key -> List.of(effect("reserve")));
            return book(reserved.get(0).number() + " " + reconciled("charge").number());
        };

        assertThatThrownBy(() -> call.run(String.class, work)).isInstanceOf(SocketTimeoutException.class);

        assertThat(call.run(String.class, work)).isEqualTo(new Outcome.Ran<>("r-reserve r-charge"));
        awaitSettled("r-reserve r-charge");
        assertThat(effects).containsExactly("reserve", "charge");
    }

    @Test
    void eachMisuseNamesTheRightWay() {
        Deduplicator instance = rig.instance();
        Scope steps = instance.scope("steps", STEPS).open();
        Scope transactional = instance.scope("transactional", TRANSACTIONAL).open();

        assertThatThrownBy(() -> transactional.key(1).run(() -> plain("charge")))
                .hasMessageContaining("Declare its effects as STEPS");
        assertThatThrownBy(() -> transactional.key(2).run(() -> steps.key(2).run(() -> {})))
                .hasMessageContaining("put the effect in a Step");
        assertThatThrownBy(() -> steps.key(3).run(() -> Step.named("outer").run(key -> plain("inner"))))
                .hasMessageContaining("inside the step outer");
        assertThatThrownBy(() -> steps.key(4)
                        .run(() -> Stream.of(1, 2)
                                .forEach(item -> Step.named("item").run(key -> {}))))
                .hasMessageContaining("number the names");
        Callable<Outcome<Void>> large = () -> steps.key(5).run(() -> {
            var unused = Step.named("large").call(String.class, key -> "x".repeat(5 << 20));
            throw new IOException("behind the step");
        });
        assertThatThrownBy(large::call).hasMessage("behind the step");
        assertThatThrownBy(large::call).hasMessageContaining("over 4 MB");
        assertThatThrownBy(() -> steps.key(6).reconciler(Verdict::cannotTell))
                .hasMessageContaining("Step.named(...).reconcile");
        assertThatThrownBy(() -> instance.scope("other", STEPS).retryOn(ConnectException.class))
                .hasMessageContaining("Step.named(...).retryOn");
        assertThatThrownBy(() -> Step.named("a").retryOn(Exception.class)).hasMessageContaining("cannot prove");
        assertThatThrownBy(() -> Step.named("a\0")).hasMessageContaining("is no name for a step");
        assertThat(effects).isEmpty();
    }
}
