package io.github.kafkadedup.bench.stage;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;

/** On two cores, a contender that is measured while the compiler works on its code has only one. */
public final class WarmUp {
    private static final int MOST_PASSES = 12;

    private WarmUp() {}

    /** Repeats a pass until the compiler is busy for less than a tenth of one. */
    public static void repeat(String title, Runnable pass) {
        System.err.println("Warming up: " + title);
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        for (int passes = 0; passes < MOST_PASSES; passes++) {
            long compiled = compiler.getTotalCompilationTime();
            long start = System.nanoTime();
            pass.run();
            if (10 * (compiler.getTotalCompilationTime() - compiled)
                    < Duration.ofNanos(System.nanoTime() - start).toMillis()) {
                return;
            }
        }
    }
}
