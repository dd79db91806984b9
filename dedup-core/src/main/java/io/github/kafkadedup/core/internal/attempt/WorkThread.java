package io.github.kafkadedup.core.internal.attempt;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A thread for as long as it runs deduplicated work, so that a thread which helps it can be told from one that has its own job. */
final class WorkThread implements AutoCloseable {
    private static final Set<WorkThread> RUNNING = ConcurrentHashMap.newKeySet();
    private static final InheritableThreadLocal<@Nullable WorkThread> STARTED_BY = new InheritableThreadLocal<>();
    private static final Pattern LAMBDA = Pattern.compile("(.+\\.)lambda\\$(.+)\\$\\d+");
    private static final Pattern OF_A_FRAMEWORK =
            Pattern.compile("(java|jdk|org\\.springframework|io\\.micrometer)\\..*");

    private final Thread thread = Thread.currentThread();
    private final @Nullable WorkThread outer = STARTED_BY.get();

    WorkThread() {
        RUNNING.add(this);
        STARTED_BY.set(this);
    }

    @Override
    public void close() {
        STARTED_BY.set(outer);
        RUNNING.remove(this);
    }

    /**
     * Tells whether running work has started this thread, or is in the text of a method whose lambda this thread runs. Nothing else links a
     * pool's thread to whoever has given it a task.
     *
     * @param stack this thread's
     */
    static boolean isHelpedHere(List<StackTraceElement> stack) {
        WorkThread parent = STARTED_BY.get();
        if (parent != null && RUNNING.contains(parent)) {
            return true;
        }
        Set<String> own = methods(stack.stream()).collect(Collectors.toSet());
        Set<String> elsewhere = own.stream()
                .map(WorkThread::enclosing)
                .filter(method ->
                        !own.contains(method) && !OF_A_FRAMEWORK.matcher(method).matches())
                .collect(Collectors.toSet());
        return !elsewhere.isEmpty()
                && RUNNING.stream()
                        .flatMap(work -> methods(Stream.of(work.thread.getStackTrace())))
                        .map(WorkThread::enclosing)
                        .anyMatch(elsewhere::contains);
    }

    /** Returns the method that a lambda is written in, and any other method itself. */
    private static String enclosing(String method) {
        return LAMBDA.matcher(method).replaceFirst("$1$2");
    }

    private static Stream<String> methods(Stream<StackTraceElement> frames) {
        return frames.map(frame -> frame.getClassName() + "." + frame.getMethodName());
    }
}
