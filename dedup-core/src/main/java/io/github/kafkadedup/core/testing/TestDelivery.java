package io.github.kafkadedup.core.testing;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.internal.runtime.Engines;
import io.github.kafkadedup.core.spi.TestCalls;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * One record's delivery, for a test that calls a listener's method by itself. Inside {@link #run}, {@link Step} and
 * {@link Delivery#current} work as they do in production, on an inbox in memory. That needs H2, which {@code dedup-test}
 * brings.
 *
 * <pre>{@code
 * TestDelivery delivery = new TestDelivery();
 * assertThrows(MailException.class, () -> delivery.run(() -> listener.fulfil(order)));
 * delivery.run(() -> listener.fulfil(order));    // the retry, which skips the finished steps
 * }</pre>
 *
 * <p>The annotation is not read, the listener's own writes are not rolled back, and its sends go out at once.
 */
public final class TestDelivery {
    private static final Map<Optional<Object>, Scope> BY_MAPPER = new ConcurrentHashMap<>();
    private static final ThreadLocal<List<String>> FLAWS = ThreadLocal.withInitial(ArrayList::new);

    private final Scope.Call call;

    /** Stands for a record that has not been seen before. */
    public TestDelivery() {
        this(null);
    }

    /** Takes the application's {@code ObjectMapper}, of Jackson 2 or 3, for results that need its modules. */
    public TestDelivery(@Nullable Object jsonMapper) {
        call = BY_MAPPER
                .computeIfAbsent(Optional.ofNullable(jsonMapper), TestDelivery::open)
                .key(UUID.randomUUID().toString());
    }

    private static Scope open(Optional<Object> jsonMapper) {
        Assert.state(
                ClassUtils.isPresent("org.h2.Driver", null),
                "TestDelivery keeps its inbox in H2. Add dedup-test, or com.h2database:h2, to the tests' dependencies");
        DedupSettings settings = new DedupSettings();
        settings.setReconcileAfter(Duration.ZERO);
        settings.scope("test").setOutbox(false);
        Deduplicator deduplicator = Deduplicator.builder(
                        new DriverManagerDataSource("jdbc:h2:mem:" + UUID.randomUUID() + ";DB_CLOSE_DELAY=-1"))
                .settings(settings)
                .jsonMapper(jsonMapper.orElse(null))
                .build();
        Engines.of(deduplicator).results().onFlaw(flaw -> FLAWS.get().add(flaw));
        return deduplicator.scope("test", Effects.STEPS).open();
    }

    /**
     * Delivers the record, or delivers it again. After a failure the finished steps are skipped, after a doubt the step's
     * reconciler is asked, and after a success nothing runs.
     *
     * @return {@code Ran}, {@code Duplicate}, or {@code Parked} for a doubt that no reconciler has settled
     * @throws Exception what the work throws
     * @throws AssertionError if a retry would not get the result that a step has returned
     */
    public Outcome<Void> run(Scope.Task work) throws Exception {
        Outcome<Void> outcome;
        try {
            outcome = TestCalls.allowing(() -> call.run(work));
        } catch (Exception | Error failure) {
            failOnFlaws(failure);
            throw failure;
        }
        failOnFlaws(null);
        return outcome;
    }

    private static void failOnFlaws(@Nullable Throwable cause) {
        List<String> flaws = FLAWS.get();
        FLAWS.remove();
        if (!flaws.isEmpty()) {
            throw new AssertionError(String.join("\n", flaws), cause);
        }
    }
}
