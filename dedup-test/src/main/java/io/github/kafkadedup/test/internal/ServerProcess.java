package io.github.kafkadedup.test.internal;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;

/** A child process that can be killed, frozen and started again. Its output goes to a file. */
public final class ServerProcess implements AutoCloseable {
    private final List<String> command;
    private final Path log;
    private volatile Process process;

    public ServerProcess(List<String> command, Path log) {
        this.command = List.copyOf(command);
        this.log = log;
        this.process = launch(command, log);
    }

    /** Runs a main class from this JVM's class path. The child ends when this JVM does, however that ends. */
    public static ServerProcess java(Class<?> main, List<String> jvmOptions, List<String> arguments, Path log) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(jvmOptions);
        command.addAll(List.of("-cp", classPath(), Child.class.getName(), main.getName()));
        command.addAll(arguments);
        return new ServerProcess(command, log);
    }

    /** Tests that run inside Maven's own JVM have their classes in a loader, and not on the JVM's class path. */
    private static String classPath() {
        return ServerProcess.class.getClassLoader() instanceof URLClassLoader loader
                ? Stream.of(loader.getURLs())
                        .map(url -> Path.of(URI.create(url.toString())).toString())
                        .collect(Collectors.joining(File.pathSeparator))
                : System.getProperty("java.class.path");
    }

    private static Process launch(List<String> command, Path log) {
        ProcessBuilder builder = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        for (int tried = 1; ; tried++) {
            try {
                return builder.start();
            } catch (IOException e) {
                // A program that was just unpacked is busy while another thread's new child still has it open.
                if (tried == 20) {
                    throw new UncheckedIOException(e);
                }
                LockSupport.parkNanos(100_000_000);
            }
        }
    }

    public ServerProcess awaitListening(InetSocketAddress address) {
        eventually(() -> {
            if (!isAlive()) {
                throw new IllegalStateException(command.get(0) + " ended while starting:\n" + output());
            }
            Assertions.assertTrue(accepts(address), "nothing listens on " + address);
        });
        return this;
    }

    private static boolean accepts(InetSocketAddress address) {
        try (Socket socket = new Socket()) {
            socket.connect(address, 1000);
            return true;
        } catch (IOException refused) {
            return false;
        }
    }

    public int awaitExit() {
        return process.onExit().join().exitValue();
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    public String output() {
        try {
            return new String(Files.readAllBytes(log), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Ends the process as {@code kill -9} does. */
    public void kill() {
        process.destroyForcibly();
        awaitExit();
    }

    /** Asks the process to end, and waits until it has. */
    public void stop() {
        signal("TERM", process.pid());
        awaitExit();
    }

    public void restart() {
        kill();
        process = launch(command, log);
    }

    public void freeze() {
        signal("STOP", process.pid());
    }

    public void thaw() {
        signal("CONT", process.pid());
    }

    static void signal(String name, long pid) {
        try {
            new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid)
                    .start()
                    .onExit()
                    .join();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        kill();
    }

    /** Runs the real main class, and halts when the parent's end closes standard input. */
    static final class Child {
        private Child() {}

        public static void main(String[] args) throws ReflectiveOperationException {
            Thread watcher = new Thread(() -> {
                try {
                    System.in.transferTo(OutputStream.nullOutputStream());
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                } finally {
                    Runtime.getRuntime().halt(1);
                }
            });
            watcher.setDaemon(true);
            watcher.start();
            Method main = Class.forName(args[0]).getMethod("main", String[].class);
            main.setAccessible(true);
            main.invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
        }
    }
}
