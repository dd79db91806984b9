package io.github.kafkadedup.test.internal;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.util.FileSystemUtils;

/** A temporary folder and what runs in it. Closing it, or the end of the JVM, stops that and removes the folder. */
public final class Workspace implements AutoCloseable {
    private static final List<Runnable> USERS = new CopyOnWriteArrayList<>();

    private final Path folder;
    private final Deque<AutoCloseable> running = new ConcurrentLinkedDeque<>();

    public Workspace(String name) {
        try {
            folder = Files.createTempDirectory("dedup-" + name + "-");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            USERS.forEach(Runnable::run);
            close();
        }));
    }

    /** Has an application stopped before any server is, since its clients would wait for a server that has gone. */
    public void beforeShutdown(Runnable stop) {
        USERS.add(stop);
        own(() -> USERS.remove(stop));
    }

    public Path resolve(String name) {
        return folder.resolve(name);
    }

    public <T extends AutoCloseable> T own(T resource) {
        running.push(resource);
        return resource;
    }

    @Override
    public synchronized void close() {
        try {
            while (!running.isEmpty()) {
                running.pop().close();
            }
            FileSystemUtils.deleteRecursively(folder);
        } catch (Exception e) {
            throw new IllegalStateException("Could not clean up " + folder, e);
        }
    }
}
