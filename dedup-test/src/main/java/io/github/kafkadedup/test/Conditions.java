package io.github.kafkadedup.test;

import java.time.Duration;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

/** Waiting for a condition instead of for time. */
public final class Conditions {
    private Conditions() {}

    /** Returns once the assertions hold, and fails with the last of them after 90 seconds. */
    public static void eventually(ThrowingRunnable assertions) {
        Awaitility.await()
                .pollInSameThread()
                .dontCatchUncaughtExceptions()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(50))
                .atMost(Duration.ofSeconds(90))
                .untilAsserted(assertions);
    }
}
