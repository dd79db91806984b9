package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.test.DatabaseKind;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

@EnumSource(DatabaseKind.class)
@StoreContract.ShortWaits
class ClaimsTest extends StoreContract {
    @ParameterizedTest
    @EnumSource(Effects.class)
    void aRepeatGetsTheFirstResultAndDoesNotRun(Effects effects) throws Exception {
        Scope scope = rig.scope(effects);

        assertThat(scope.key("acme", 7).status()).isEmpty();
        assertThat(scope.key("acme", 7).run(String.class, () -> rig.book("first")))
                .isEqualTo(new Outcome.Ran<>("first"));
        assertThat(scope.key("acme", "7").run(String.class, () -> rig.book("second")))
                .isEqualTo(new Outcome.Duplicate<>("first", false));

        assertThat(rig.ledger()).containsExactly("first");
        KeyStatus status = scope.key("acme", 7).status().orElseThrow();
        assertThat(List.of(status.state(), status.label(), status.result()))
                .containsExactly(State.SUCCEEDED, "acme | 7", "\"first\"");
    }

    @Test
    void keysThatACollationOrAColumnWidthWouldConfuseAllRun() throws Exception {
        Scope scope = rig.scope(TRANSACTIONAL);
        String wide = "x".repeat(1_000_000);
        List<String> keys = List.of(
                "a",
                "A",
                "a ",
                "á",
                "a\u0301",
                "ß",
                "ss",
                "😀",
                "😁",
                "a\0",
                "'; DROP TABLE ledger; --",
                wide + "1",
                wide + "2");

        for (String key : keys) {
            scope.key(key).run(() -> rig.book("once"));
            scope.key(key).run(() -> rig.book("twice"));
        }

        assertThat(rig.ledger()).hasSameSizeAs(keys).containsOnly("once");
    }

    @Test
    void aCallerIsToldOfOtherContentUnderItsKey() throws Exception {
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");
        call.content(Map.of("amount", 1, "sentAt", 1), "sentAt").run(() -> rig.book("first"));

        assertThat(call.content(Map.of("amount", 1, "sentAt", 2), "sentAt").run(() -> rig.book("copy")))
                .isInstanceOf(Outcome.Duplicate.class);
        assertThat(call.content(Map.of("amount", 2), "sentAt").run(() -> rig.book("other")))
                .isEqualTo(new Outcome.Parked<>(Reason.CONFLICT, null));
        assertThat(rig.ledger()).containsExactly("first");
    }

    @ParameterizedTest
    @EnumSource(Effects.class)
    void thirtyTwoThreadsOnAnEmptyTableRunEachKeyOnce(Effects effects) throws Exception {
        List<Scope> instances = List.of(rig.scope(effects), rig.scope(effects));
        AtomicInteger runs = new AtomicInteger();

        Rig.race(32, thread -> () -> {
            for (int i = 0; i < 8; i++) {
                String key = "k" + (thread + i) % 8;
                Rig.untilSettled(() -> instances.get(thread % 2).key(key).run(() -> {
                    runs.incrementAndGet();
                    rig.book(key);
                }));
            }
            return null;
        });

        assertThat(rig.ledger()).hasSize(8).doesNotHaveDuplicates();
        assertThat(runs).hasValue(8);
    }

    @Test
    void whenTheFirstOfThreeRollsBackOneOfTheOthersRuns() throws Exception {
        Scope.Call call = rig.scope(TRANSACTIONAL).key("k");
        // One instance lets only one copy wait in the database.
        List<Scope.Call> elsewhere = List.of(
                rig.scope(TRANSACTIONAL).key("k"), rig.scope(TRANSACTIONAL).key("k"));
        CountDownLatch claiming = new CountDownLatch(3);
        rig.faults.intercept(statement -> {
            if (statement.inserts("dedup_inbox")) {
                claiming.countDown();
            }
            return statement.proceed();
        });
        List<Future<Outcome<Void>>> others = new ArrayList<>();

        assertThatThrownBy(() -> call.run(() -> {
                    rig.book("rolled back");
                    for (int i = 0; i < 2; i++) {
                        Scope.Call copy = elsewhere.get(i);
                        others.add(Rig.async(() -> Rig.untilSettled(() -> copy.run(() -> rig.book("once")))));
                    }
                    claiming.await();
                    throw new IOException("checked");
                }))
                .isInstanceOf(IOException.class);

        assertThat(List.<Class<?>>of(
                        others.get(0).get().getClass(), others.get(1).get().getClass()))
                .containsExactlyInAnyOrder(Outcome.Ran.class, Outcome.Duplicate.class);
        assertThat(rig.ledger()).containsExactly("once");
    }

    @ParameterizedTest
    @EnumSource(Effects.class)
    void aCopyIsDeferredWhileTheKeyIsClaimed(Effects effects) throws Exception {
        Scope.Call call = rig.scope(effects).key("k");

        Outcome<String> first = call.run(String.class, () -> {
            assertThat(Rig.async(() -> call.run(() -> rig.book("copy"))).get())
                    .isEqualTo(new Outcome.Deferred<>(Outcome.Obstacle.BUSY));
            return rig.book("first");
        });

        assertThat(first.result()).isEqualTo("first");
        assertThat(rig.ledger()).containsExactly("first");
    }

    @Test
    void scopesDoNotWaitForEachOther() throws Exception {
        Deduplicator instance = rig.instance();
        Scope points = instance.scope("points", TRANSACTIONAL).open();
        Scope mail = instance.scope("mail", TRANSACTIONAL).open();

        points.key("k").run(() -> {
            assertThat(Rig.async(() -> mail.key("k").run(() -> rig.book("mail")))
                            .get())
                    .isInstanceOf(Outcome.Ran.class);
            rig.book("points");
        });

        assertThat(rig.ledger()).containsExactly("mail", "points");
    }

    @Test
    void aLateRecordOfFailureLeavesAnotherAttemptsSuccessStanding() throws Exception {
        Scope.Call call = rig.withoutLock().scope(TRANSACTIONAL).key("k");
        Scope.Call elsewhere = rig.scope(TRANSACTIONAL).key("k");

        assertThatThrownBy(() -> call.run(() -> {
                    rig.faults.intercept(recordOfFailure -> {
                        rig.faults.heal();
                        Assertions.assertDoesNotThrow(() -> Rig.async(() -> elsewhere.run(() -> rig.book("B")))
                                .get());
                        return recordOfFailure.proceed();
                    });
                    throw new IllegalStateException("A fails");
                }))
                .hasMessage("A fails");

        assertThat(call.status().orElseThrow().state()).isEqualTo(State.SUCCEEDED);
        assertThat(rig.ledger()).containsExactly("B");
    }

    @ParameterizedTest
    @EnumSource(Effects.class)
    void anyExceptionMessageIsRecordedAndTheCallerSeesTheOriginal(Effects effects) {
        Scope scope = rig.scope(effects);
        List<String> messages = Arrays.asList(null, "x".repeat(1 << 20), "a\0b\uD800", "😀".repeat(2000));

        for (int i = 0; i < messages.size(); i++) {
            Exception thrown = new IOException(messages.get(i), new IllegalStateException(messages.get(i)));
            Scope.Call call = scope.key(i);
            assertThatThrownBy(() -> call.run(() -> {
                        throw thrown;
                    }))
                    .isSameAs(thrown);
            KeyStatus status = call.status().orElseThrow();
            assertThat(status.state()).isEqualTo(effects == EXTERNAL ? State.UNKNOWN : State.FAILED);
            assertThat(status.error()).startsWith("java.io.IOException");
        }
    }

    @Test
    void aGroupKeepsWhatCameBeforeItsCulpritAndLeavesTheRest() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        records.send("done");
        records.listener = record -> record.equals("B") ? rig.book(null) : rig.book(record);

        List<Outcome<Object>> outcomes = records.deliver(
                Stream.of("done", "A", "A", "B", "C").map(records::append).toList());

        assertThat(outcomes)
                .extracting(outcome -> outcome.getClass().getSimpleName())
                .containsExactly("Duplicate", "Ran", "Duplicate", "Failed", "Deferred");
        assertThat(rig.ledger()).containsExactly("done", "A");
    }

    @Test
    void aSlowGroupCommitsInPartsAndKeepsNoClaimThatItDidNotRun() {
        Records records = new Records(rig, TRANSACTIONAL, false);
        List<Long> rowsSeenFromOutside = new ArrayList<>();
        records.listener = record -> {
            rowsSeenFromOutside.add(rig.db.number("SELECT COUNT(*) FROM dedup_inbox"));
            Thread.sleep(record.equals("slow") ? 600 : 0);
            return rig.book(record);
        };

        records.deliver(Stream.of("slow", "B", "C").map(records::append).toList());

        assertThat(rig.ledger()).containsExactly("slow", "B", "C");
        assertThat(rowsSeenFromOutside.subList(0, 2)).containsExactly(0L, 1L);
    }

    @Test
    void twoGroupsInOppositeOrdersDoNotStayDeadlocked() throws Exception {
        Records records = new Records(rig, TRANSACTIONAL, false);
        for (int round = 0; round < 10; round++) {
            List<String> keys = List.of("A" + round, "B" + round);
            Rig.race(2, side -> () -> {
                List<String> positions = List.of(records.append(keys.get(side)), records.append(keys.get(1 - side)));
                eventually(() -> assertThat(records.deliver(positions)).allMatch(Engine::isSettled));
                return null;
            });
        }

        assertThat(rig.ledger()).hasSize(20).doesNotHaveDuplicates();
    }

    @Test
    void aLookAheadIsOnlyACache() {
        Records records = new Records(rig.withoutLock(), TRANSACTIONAL, false);
        List<String> positions =
                Stream.of("A", "A", "B", "C").map(records::append).toList();

        try (LookAhead ahead = records.engine.lookAhead(
                positions.stream().map(records::operation).toList())) {
            records.send("B");
            for (String position : positions) {
                ahead.deliver(records.operation(position), records.work(List.of(records.topic.get(position))));
            }
        }

        assertThat(rig.ledger()).containsExactly("B", "A", "C");
    }

    @Test
    void workInsideAnotherTransactionIsRefused() {
        Scope scope = rig.scope(TRANSACTIONAL);

        assertThatThrownBy(() -> scope.key("outer").run(() -> scope.key("inner").run(() -> rig.book("inner"))))
                .hasMessageContaining("cannot be made inside deduplicated work");
        assertThatThrownBy(() -> new TransactionTemplate(new DataSourceTransactionManager(rig.dataSource))
                        .executeWithoutResult(status -> Assertions.assertDoesNotThrow(
                                () -> scope.key("inner").run(() -> rig.book("inner")))))
                .hasStackTraceContaining("cannot be called inside one");
    }
}
