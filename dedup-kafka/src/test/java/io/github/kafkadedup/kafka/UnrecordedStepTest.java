package io.github.kafkadedup.kafka;

import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Step;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.annotation.KafkaListener;

/** A service method with a step is called by a listener, by its helpers, and by a job. */
class UnrecordedStepTest {
    @AutoClose
    private final App app = new App().withShortWaits();

    static class Billing implements AutoCloseable {
        final List<String> keys = new CopyOnWriteArrayList<>();
        final ExecutorService pool = Executors.newSingleThreadExecutor();

        @Autowired
        Script script;

        Billing() {
            // So that its thread is older than any work.
            pool.execute(() -> {});
        }

        void charge(String name) {
            Stream.of(name).forEach(each -> Step.named(each).run(keys::add));
            Stream.of(name).forEach(this::afterwards);
        }

        private void afterwards(String name) {
            try {
                script.call("behind " + name);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }

        Void chargeAnybody() {
            charge("anybody");
            return null;
        }

        @Override
        public void close() {
            pool.shutdown();
        }
    }

    static class Listener {
        @Autowired
        Billing billing;

        /** As a function bean's method, this has returned by the time that its lambda runs. */
        @SuppressWarnings("UnnecessaryLambda")
        private Runnable handler() {
            return () -> CompletableFuture.runAsync(() -> billing.charge("handler"), billing.pool)
                    .join();
        }

        @KafkaListener(topics = "${topic}")
        @Deduplicated(scope = "${topic}", effects = STEPS)
        void on(String how) throws Exception {
            switch (how) {
                case "pool" ->
                    CompletableFuture.runAsync(() -> billing.charge(how), billing.pool)
                            .join();
                case "handler" -> handler().run();
                case "thread" -> {
                    FutureTask<Void> task = new FutureTask<>(billing::chargeAnybody);
                    new Thread(task).start();
                    task.get();
                }
                default -> billing.charge(how);
            }
        }
    }

    @Test
    void aJobsStepRunsEachTimeAndIsLoggedOnceAlsoWhileAListenerIsInTheSameMethod() {
        CountDownLatch jobIsDone = new CountDownLatch(1);
        app.script.on("behind listener", call -> jobIsDone.await());
        Billing billing = app.start(Billing.class, Listener.class)
                .send("listener")
                .context
                .getBean(Billing.class);
        eventually(() -> assertThat(app.script.calls).contains("behind listener"));

        try (Logs logs = new Logs()) {
            for (int run = 0; run < 3; run++) {
                billing.charge(app.name);
            }

            assertThat(logs.with("The step " + app.name))
                    .singleElement()
                    .asString()
                    .contains("is not recorded");
        } finally {
            jobIsDone.countDown();
        }
        assertThat(billing.keys).hasSize(4).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @ValueSource(strings = {"pool", "handler", "thread"})
    void aStepOnAHelperThreadDoesNotRun(String how) {
        app.start(Billing.class, Listener.class).send(how).drained();

        assertThat(app.context.getBean(Billing.class).keys).isEmpty();
        assertThat(app.openCases())
                .singleElement()
                .satisfies(parked -> assertThat(parked.error()).contains("on a helper thread"));
    }
}
