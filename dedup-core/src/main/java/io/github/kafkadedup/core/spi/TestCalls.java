package io.github.kafkadedup.core.spi;

import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** Marks the thread on which a test calls a guarded method by itself, where otherwise only a container may. */
public final class TestCalls {
    private static final ThreadLocal<@Nullable Boolean> ALLOWED = new ThreadLocal<>();

    private TestCalls() {}

    public static <T> T allowing(Callable<T> call) throws Exception {
        ALLOWED.set(true);
        try {
            return call.call();
        } finally {
            ALLOWED.remove();
        }
    }

    public static boolean areAllowed() {
        return ALLOWED.get() != null;
    }
}
