package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.core.spi.failure.Failures;
import io.github.kafkadedup.kafka.internal.record.Positions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** "Not now". Thrown past the listener's adapters to the library's error handler, which seeks back and counts nothing. */
public final class Deferral extends RuntimeException {
    // The container asks its error handler whether it seeks before it says what went wrong.
    private static final ThreadLocal<Boolean> UNDER_WAY = ThreadLocal.withInitial(() -> false);

    public final transient ConsumerRecord<?, ?> record;

    public Deferral(ConsumerRecord<?, ?> record) {
        super(Positions.of(record) + " will be delivered again", null, false, false);
        this.record = record;
    }

    static Deferral of(ConsumerRecord<?, ?> record) {
        UNDER_WAY.set(true);
        return new Deferral(record);
    }

    public static boolean isUnderWay() {
        return UNDER_WAY.get();
    }

    /** Returns the deferral that caused a failure, if one did, which is then no longer under way. */
    public static @Nullable Deferral takeFrom(Throwable failure) {
        UNDER_WAY.remove();
        return Failures.find(failure, Deferral.class);
    }
}
