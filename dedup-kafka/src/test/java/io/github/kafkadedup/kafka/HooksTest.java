package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Step;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.event.TransactionPhase;
import org.springframework.transaction.event.TransactionalEventListener;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** What the application does after the work's commit. */
class HooksTest {
    @AutoClose
    private final App app = new App();

    private final String out = app.name + "-out";

    record Paid(Runnable hook) {}

    static class Hooks {
        @TransactionalEventListener
        void on(Paid paid) {
            paid.hook().run();
        }

        @TransactionalEventListener(phase = TransactionPhase.BEFORE_COMMIT)
        void before(String unused) {}
    }

    private void start(Class<?> listener, Runnable hook) {
        app.start(listener, Hooks.class).script.on("a", call -> app.context.publishEvent(new Paid(hook)));
    }

    private Case awaitCase() {
        eventually(() -> assertThat(app.reasons()).containsExactly(Reason.UNKNOWN));
        return app.openCases().get(0);
    }

    @ParameterizedTest
    @EnumSource
    void aHooksSendWaitsInTheOutboxForItsTopic(Effects effects) {
        start(Listeners.with(effects), () -> app.kafka().send(out, "k", "paid").join());
        app.send("a");

        eventually(() ->
                assertThat(app.operator().backlog(app.name).sends().waiting()).isOne());
        app.topics.create(out, 1);

        assertThat(App.firstCopies(app.awaitRecords(out, 1))).containsExactly("paid");
        app.settled();
        assertThat(app.db.number("SELECT COUNT(*) FROM dedup_hooks")).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void aCrashBetweenTheCommitAndTheHooksLeavesACaseThatHoldsNothingBack(Effects effects) {
        app.with("dedup.lease", "3s").start(Listeners.with(effects), Hooks.class);
        app.script.on("a", call -> {
            app.context.publishEvent(new Paid(() -> app.script.calls.add("hook")));
            app.faults.cutAtNextCommit(true);
        });
        app.sendWithKey("k", "a");

        Case parked = awaitCase();
        app.sendWithKey("k", "b").drained();

        assertThat(parked.error()).contains("after-commit hook may not have run");
        assertThat(app.original(parked).value()).asString().isEqualTo("a");
        assertThat(app.script.calls).containsExactly("a", "b");
        assertThat(app.awaitRecords(app.name + ".compensation", 1)).hasSize(1);
    }

    @Test
    void eachRecordOfAGroupHasACaseAfterSuchACrash() {
        app.with("dedup.lease", "3s").send("a", "b", "c").script.on("c", call -> {
            app.context.publishEvent(new Paid(() -> {}));
            app.faults.cutAtNextCommit(true);
        });
        app.with("spring.kafka.listener.auto-startup", false).start(Listeners.Grouped.class, Hooks.class);
        app.context
                .getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainers()
                .forEach(MessageListenerContainer::start);

        eventually(() -> assertThat(app.openCases()).extracting(Case::messageId).contains("c"));
        assertThat(app.drained()).containsExactly("a", "b", "c");
    }

    @Test
    void aStepInAHookGetsACaseThatNoDecisionRunsAgain() {
        start(Listeners.Stepped.class, () -> Step.named("mail").run(key -> app.script.calls.add("mail")));
        app.send("a");

        Case parked = awaitCase();

        assertThat(parked.error()).contains("hook has failed", "The step mail");
        assertThat(Stream.of(Decision.DID_NOT_HAPPEN, Decision.REPLAY, Decision.RECONCILE))
                .allMatch(decision ->
                        app.operator().decide(parked, decision, "tester", "").isRefusal());
        assertThat(app.operator().decide(parked, Decision.SUCCEEDED, "tester", "mailed by hand"))
                .isEqualTo(Decision.Result.APPLIED);
        app.settled();
        assertThat(app.script.calls).containsExactly("a");
    }

    @Test
    void aCallbackThatThrowsAfterTheCommitIsNotLostInTheDuplicate() {
        app.start(Listeners.Plain.class)
                .script
                .on(
                        "a",
                        call -> TransactionSynchronizationManager.registerSynchronization(
                                new TransactionSynchronization() {
                                    @Override
                                    public void afterCommit() {
                                        throw new IllegalStateException("no mail today");
                                    }
                                }));
        app.send("a");

        assertThat(awaitCase().error()).contains("no mail today");
        assertThat(app.drained()).containsExactly("a");
    }

    @Test
    void theCaseOfAHookThatIsOnlySlowClosesByItself() {
        app.with("dedup.lease", "1s");
        CompletableFuture<Object> mayEnd = new CompletableFuture<>();
        start(Listeners.Plain.class, mayEnd::join);
        try {
            app.send("a");
            awaitCase();
        } finally {
            mayEnd.complete(true);
        }

        assertThat(app.settled()).containsExactly("a");
    }

    @Test
    void workWithoutSuchHooksWritesNothingForThem() {
        app.start(Listeners.Plain.class, Hooks.class)
                .script
                .on("a", call -> app.context.publishEvent("before the commit"));
        app.db.jdbc().execute("ALTER TABLE dedup_hooks ADD CHECK (false)");

        assertThat(app.send("a", "b").settled()).containsExactly("a", "b");
        assertThat(app.script.calls).containsExactly("a", "b");
    }

    @Test
    void aSendFromTheHookOfAnInnerTransactionArrivesAlthoughThePoolDoesNotCommitByItself() {
        app.withPool(pool -> pool.setAutoCommit(false), UnaryOperator.identity())
                .start(Listeners.Plain.class, Hooks.class);
        app.topics.create(out, 1);
        TransactionTemplate inner = new TransactionTemplate(app.context.getBean(PlatformTransactionManager.class));
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        app.script.on(
                "a",
                call -> inner.executeWithoutResult(status -> app.context.publishEvent(
                        new Paid(() -> app.kafka().send(out, "inner").join()))));
        app.send("a");

        assertThat(App.values(app.awaitRecords(out, 1))).containsExactly("inner");
    }

    private static void beforeCommit(Runnable callback) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
                callback.run();
            }
        });
    }

    /** After that kind of exception Spring does not roll back, and switching auto-commit on again would commit. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aCallbackThatSpoilsTheTransactionInFrontOfTheCommitLeavesNoRow(boolean itThrows) {
        app.start(Listeners.Plain.class);
        TransactionTemplate inner = new TransactionTemplate(app.context.getBean(PlatformTransactionManager.class));
        app.script.on(
                "a",
                call -> beforeCommit(() -> {
                    if (call == 1 && itThrows) {
                        throw new UnexpectedRollbackException("failing on purpose");
                    } else if (call == 1) {
                        app.script.write("half");
                        inner.executeWithoutResult(TransactionStatus::setRollbackOnly);
                    }
                }));

        assertThat(app.send("a").settled()).containsExactly("a");
    }

    @Test
    void externalWorkIsInDoubtIfTheBrokerRefusesWhatACallbackHasSentInFrontOfTheCommit() {
        app.topics.create(out, 1, Map.of("max.message.bytes", "1"));
        app.start(Listeners.External.class)
                .script
                .on(
                        "a",
                        call -> beforeCommit(() -> {
                            var unused = app.kafka().send(out, "too long");
                        }));

        app.send("a");

        assertThat(awaitCase().error()).contains("has not confirmed");
    }

    @Test
    void theSendOfAnInnerTransactionsHookGoesWithTheWorkIfItCannotBeStoredAtOnce() {
        app.start(Listeners.Plain.class, Hooks.class);
        app.topics.create(out, 1);
        TransactionTemplate inner = new TransactionTemplate(app.context.getBean(PlatformTransactionManager.class));
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        Paid paid = new Paid(() -> {
            app.faults.intercept(statement -> {
                if (statement.inserts("dedup_outbox")) {
                    app.faults.heal();
                    throw statement.cut();
                }
                return statement.proceed();
            });
            app.kafka().send(out, "inner").join();
        });
        app.script.on("a", call -> inner.executeWithoutResult(status -> app.context.publishEvent(paid)));

        app.send("a");

        assertThat(App.values(app.awaitRecords(out, 1))).containsExactly("inner");
    }
}
