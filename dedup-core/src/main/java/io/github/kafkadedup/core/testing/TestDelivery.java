package io.github.kafkadedup.core.testing;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Delivery;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.Scope;
import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.spi.TestCalls;
import java.time.Duration;
import java.util.UUID;
import java.util.function.Supplier;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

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
    private static final Supplier<Scope> SCOPE = SingletonSupplier.of(TestDelivery::open);

    private final Scope.Call call = SCOPE.get().key(UUID.randomUUID().toString());

    /** Stands for a record that has not been seen before. */
    public TestDelivery() {}

    private static Scope open() {
        Assert.state(
                ClassUtils.isPresent("org.h2.Driver", null),
                "TestDelivery keeps its inbox in H2. Add dedup-test, or com.h2database:h2, to the tests' dependencies");
        DedupSettings settings = new DedupSettings();
        settings.setReconcileAfter(Duration.ZERO);
        settings.scope("test").setOutbox(false);
        return Deduplicator.builder(new DriverManagerDataSource("jdbc:h2:mem:dedup-test-delivery;DB_CLOSE_DELAY=-1"))
                .settings(settings)
                .build()
                .scope("test", Effects.STEPS)
                .open();
    }

    /**
     * Delivers the record, or delivers it again. After a failure the finished steps are skipped, after a doubt the step's
     * reconciler is asked, and after a success nothing runs.
     *
     * @return {@code Ran}, {@code Duplicate}, or {@code Parked} for a doubt that no reconciler has settled
     * @throws Exception what the work throws
     */
    public Outcome<Void> run(Scope.Task work) throws Exception {
        return TestCalls.allowing(() -> call.run(work));
    }
}
