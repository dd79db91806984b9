package io.github.kafkadedup.core.spi.threads;

import java.util.concurrent.ThreadFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;
import org.springframework.util.ClassUtils;

/** The library's threads never keep a JVM from ending. */
public final class Threads {
    private Threads() {}

    public static ThreadFactory daemons(String prefix) {
        CustomizableThreadFactory threads = new CustomizableThreadFactory(prefix);
        threads.setDaemon(true);
        // A thread takes the loader of the one that makes it, and one of the common pool does not see the application.
        ClassLoader application = ClassUtils.isVisible(Threads.class, ClassUtils.getDefaultClassLoader())
                ? ClassUtils.getDefaultClassLoader()
                : Threads.class.getClassLoader();
        return task -> {
            Thread thread = threads.newThread(task);
            thread.setContextClassLoader(application);
            return thread;
        };
    }

    /** Runs what starts a thread, and returns false if the process may have no more. */
    public static boolean tryToStart(Runnable start) {
        try {
            start.run();
            return true;
        } catch (OutOfMemoryError noMoreThreads) {
            return false;
        }
    }
}
