package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.kafka.Shards.assertBooked;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNoException;

import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.internal.store.MoveTable;
import io.github.kafkadedup.core.operator.Intent;
import io.github.kafkadedup.core.operator.Move;
import io.github.kafkadedup.core.spi.threads.Moment;
import io.github.kafkadedup.kafka.TenantListeners.Books;
import io.github.kafkadedup.kafka.TenantListeners.Charges;
import io.github.kafkadedup.kafka.TenantListeners.TakesSteps;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.Dump;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** One of several databases goes back in time, or a tenant is moved from one to another. */
class TenantRestoreTest {
    @AutoClose
    private final Shards shards = new Shards();

    private final App app = shards.app.with("dedup.lease", "2s").with("dedup.reconcile-after", "0s");

    private Dump runPastADump(Class<?> listener) {
        shards.start(listener).send(0, 5, "acme", "globex").app.drained();
        assertBooked(shards.a()::ledger, 5, "acme");
        Dump dump = shards.a().dump();
        shards.send(5, 15, "acme", "globex").app.drained();
        assertBooked(shards.a()::ledger, 15, "acme");
        return dump;
    }

    private void assertChargedOnce(String tenant, int count) {
        assertThat(app.script.calls.stream().filter(call -> call.startsWith(tenant)))
                .hasSize(count)
                .doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @ValueSource(classes = {Books.class, Charges.class, TakesSteps.class})
    void whatItHasLostGoesInFrontOfWhatWasPostponedWhileItWasAway(Class<?> listener) {
        Dump dump = runPastADump(listener);
        shards.a().line().down();
        shards.send(15, 25, "acme", "globex").app.drained();
        dump.restore();
        shards.a().line().heal();

        assertBooked(shards.a()::ledger, 25, "acme");
        assertBooked(shards.b()::ledger, 25, "globex");
        assertThat(shards.b().operator().loss(app.name)).isEmpty();
        if (listener != Books.class) {
            assertChargedOnce("acme", 25);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 14})
    void aRestoreWhileTheApplicationIsDownIsNoticedWithNoRecordForIt(int moreDatabases) throws Exception {
        String[] others =
                IntStream.range(0, moreDatabases).mapToObj(i -> "t" + i).toArray(String[]::new);
        Stream.of(others).forEach(name -> {
            shards.add(name);
            shards.places.put(name, name);
        });
        Dump dump = runPastADump(Charges.class);
        shards.send(0, 1, others).send(15, 16, "globex").app.drained();
        eventually(() -> assertThat(shards.postponed()).isZero());
        app.stop();
        // Another instance commits meanwhile, and never reaches that database.
        DataSource unlisted = shards.listed.remove("a");
        String before = app.offsetMetadata();
        shards.start(Charges.class).send(16, 17, "globex", "hooli").app.drained();
        eventually(() -> assertThat(app.offsetMetadata()).isNotEqualTo(before));
        app.stop();

        dump.restore();
        shards.listed.put("a", unlisted);
        shards.start(Charges.class);

        assertBooked(shards.a()::ledger, 15, "acme");
        assertChargedOnce("acme", 15);
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_stamp")).isGreaterThanOrEqualTo(moreDatabases / 2);
    }

    @Test
    void aBackupFromWhileRecordsWerePostponedDoesNotCountThemAsDone() {
        shards.start(Books.class).send(0, 5, "acme", "initech");
        assertBooked(shards.a()::ledger, 5, "acme", "initech");
        shards.places.put("acme", "unlisted");
        shards.send(5, 10, "acme", "initech").app.drained();
        long version = shards.a().db().number("SELECT version FROM dedup_timeline");
        shards.send(10, 11, "acme", "initech").app.drained();
        eventually(() -> assertThat(shards.a().db().number("SELECT version FROM dedup_timeline"))
                .isGreaterThan(version));
        Dump dump = shards.a().dump();
        shards.places.put("acme", "a");
        assertBooked(shards.a()::ledger, 11, "acme", "initech");
        eventually(() -> assertThat(shards.postponed()).isZero());
        app.stop();

        dump.restore();
        shards.start(Books.class);

        assertBooked(shards.a()::ledger, 11, "acme", "initech");
    }

    @Test
    void postponedRecordsThatTheMainDatabaseHasLostAreReadAgain() {
        shards.start(Books.class).send(0, 5, "acme").app.drained();
        assertBooked(shards.a()::ledger, 5, "acme");
        Dump dump = new Dump(app.db.jdbc().getDataSource());
        shards.a().line().down();
        shards.send(5, 15, "acme").app.drained();
        app.stop();

        dump.restore();
        shards.a().line().heal();
        shards.send(15, 20, "acme").start(Books.class);

        assertBooked(shards.a()::ledger, 20, "acme");
        assertThat(shards.a().operator().loss(app.name)).isEmpty();
    }

    @Test
    void postponedRecordsAreMissedAlthoughLaterOnesHaveRunSinceTheLoss() {
        shards.start(Books.class).send(0, 5, "acme").app.drained();
        shards.places.put("globex", "unlisted");
        shards.send(0, 1, "globex").app.drained();
        Dump dump = new Dump(app.db.jdbc().getDataSource());
        shards.places.put("acme", "unlisted");
        shards.send(5, 15, "acme").app.drained();
        app.stop();
        dump.restore();
        app.db.jdbc().update("UPDATE dedup_postponed SET stored_ms = stored_ms + 3600000");
        new Operator(app.db.jdbc().getDataSource()).eraseTenant(app.name, "globex", Intent.of("tester", ""));

        shards.places.put("acme", "a");
        shards.start(Books.class);

        assertBooked(shards.a()::ledger, 15, "acme");
    }

    @Test
    void aTenantDoesNotMoveWhileItsLostRecordsArePostponed() {
        Dump dump = runPastADump(Charges.class);
        app.stop();
        dump.restore();
        shards.detours.put("acme", "b");
        shards.start(Charges.class);
        eventually(() -> assertThat(shards.a().operator().loss(app.name))
                .hasValueSatisfying(loss -> assertThat(loss.over()).isTrue()));
        eventually(() -> assertThat(shards.postponed()).isEqualTo(10));
        Runnable preview = () -> shards.a()
                .operator()
                .move("acme", shards.b().operator(), Intent.of("tester", "").asDryRun());

        eventually(() ->
                assertThatIllegalStateException().isThrownBy(preview::run).withMessageContaining("still postponed"));

        shards.detours.clear();
        assertBooked(shards.a()::ledger, 15, "acme");
        assertChargedOnce("acme", 15);
        eventually(() -> assertThatNoException().isThrownBy(preview::run));
    }

    @Test
    void aMoveThatWasCutShortCannotBeTurnedRound() {
        shards.start(Books.class).send(0, 5, "acme").app.drained();
        shards.a().db().jdbc().update("INSERT INTO dedup_move (tenant, stage) VALUES ('acme', 'LEAVING')");
        shards.b().db().jdbc().update("INSERT INTO dedup_move (tenant, stage) VALUES ('acme', 'ARRIVING')");

        assertThatIllegalStateException()
                .isThrownBy(() -> shards.b().operator().move("acme", shards.a().operator(), Intent.of("tester", "")))
                .withMessageContaining("has not ended");
        assertThat(shards.a().db().number("SELECT COUNT(*) FROM dedup_inbox")).isEqualTo(5);
    }

    @Test
    void workWhoseCommitHasWaitedWhileItsTenantLeftRollsBack() {
        app.script.on(
                "acme 0",
                call -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void beforeCommit(boolean readOnly) {
                        shards.a().db().jdbc().update("INSERT INTO dedup_move (tenant, stage) VALUES ('acme', 'LEFT')");
                        Moment slow = Moment.in(MoveTable.WORK_LASTS);
                        eventually(() -> assertThat(slow.hasCome()).isTrue());
                    }
                }));

        shards.start(Books.class).send(1, 2, "initech").app.drained();
        shards.send(0, 1, "acme").app.drained();

        assertThat(shards.a().ledger()).containsExactly("initech 1");
        assertThat(shards.postponed()).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "MYSQL_PREPARED"})
    void aTenantMovesUnderLoadWithItsKeysCasesJournalsAndSends(DatabaseKind kind) throws Exception {
        try (Shards own = new Shards(kind)) {
            App running = own.app.with("dedup.retry.back-off", "1h");
            running.script.calls.add("announces");
            running.script.fail("behind acme 3", 1);
            own.start(TakesSteps.class).send(0, 10, "acme", "initech").app.drained();
            eventually(() -> assertThat(own.openCases(own.a())).hasSize(3));
            AtomicInteger sent = new AtomicInteger(10);
            CompletableFuture<Move> moving = CompletableFuture.supplyAsync(
                    () -> own.a().operator().move("acme", own.b().operator(), Intent.of("tester", "")),
                    task -> new Thread(task).start());
            eventually(() -> {
                own.send(sent.get(), sent.incrementAndGet(), "acme", "initech");
                assertThat(moving).isDone();
            });
            assertThat(moving.get().sends())
                    .as("their topic does not exist yet")
                    .isGreaterThanOrEqualTo(7);

            own.a().ledger().stream()
                    .filter(entry -> entry.startsWith("acme"))
                    .forEach(entry -> own.b().db().jdbc().update("INSERT INTO ledger (entry) VALUES (?)", entry));
            own.a().db().jdbc().update("DELETE FROM ledger WHERE entry LIKE 'acme%'");
            own.places.put("acme", "b");
            running.topics.create(running.name + "-events", 1);
            own.b().operator().decide(own.openCases(own.b()).get(0), Decision.REPLAY, "tester", "");
            own.send(0, sent.get(), "acme");

            assertBooked(own.b()::ledger, sent.get(), "acme");
            assertBooked(own.a()::ledger, sent.get(), "initech");
            running.drained();
            eventually(() -> assertThat(own.postponed()).isZero());
            assertThat(running.script.calls.stream().filter(call -> call.startsWith("acme")))
                    .hasSize(sent.get());
            eventually(() -> assertThat(App.firstCopies(running.topics.read(running.name + "-events")))
                    .hasSize(2 * sent.get()));
            assertThat(own.a().db().number("SELECT COUNT(*) FROM dedup_inbox WHERE tenant = 'acme'"))
                    .isZero();
            assertThat(Stream.of(own.a(), own.b()))
                    .as("no alarm")
                    .allMatch(shard -> shard.operator().loss(running.name).isEmpty());
        }
    }
}
