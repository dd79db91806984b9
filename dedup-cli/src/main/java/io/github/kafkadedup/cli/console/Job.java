package io.github.kafkadedup.cli.console;

import io.github.kafkadedup.core.spi.threads.Threads;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Work that may outlast a request, whose progress the page asks for. It goes on if the page is closed. */
final class Job {
    private final CompletableFuture<Object> result = new CompletableFuture<>();
    volatile long done;
    volatile boolean stopped;

    static Job start(Function<Job, Object> work) {
        Job job = new Job();
        var unused = job.result.completeAsync(
                () -> work.apply(job),
                task -> Threads.daemons("dedup-console-").newThread(task).start());
        return job;
    }

    /** Has it leave out the cases that it has not come to, and tells whether it was still running. */
    boolean stop() {
        stopped = true;
        return isRunning();
    }

    boolean isRunning() {
        return !result.isDone();
    }

    /** Waits a moment. Returns null while it runs, and throws what it has thrown. */
    @Nullable
    Object result() {
        try {
            return result.get(300, TimeUnit.MILLISECONDS);
        } catch (TimeoutException stillRunning) {
            return null;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return null;
        } catch (ExecutionException e) {
            throw e.getCause() instanceof RuntimeException failure ? failure : new IllegalStateException(e.getCause());
        }
    }
}
