package io.github.kafkadedup.test.internal;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** The servers and tools that are installed on this machine. */
public final class Programs {
    private Programs() {}

    static Optional<Path> find(String program) {
        return findAll(program).findFirst();
    }

    static Stream<Path> findAll(String program) {
        String path = System.getenv("PATH") + File.pathSeparator + "/usr/sbin";
        return Arrays.stream(path.split(File.pathSeparator, -1))
                .map(folder -> Path.of(folder, program))
                .filter(Files::isExecutable);
    }

    /**
     * Skips the running test, visibly, unless the program is installed. With the system property {@code
     * dedup.test.require-servers=true} it fails instead.
     */
    public static Path require(String program) {
        return find(program).orElseGet(() -> missing(program));
    }

    static Path missing(String program) {
        String message = program + " is not installed";
        if (Boolean.getBoolean("dedup.test.require-servers")) {
            throw new IllegalStateException(message + ", and dedup.test.require-servers is set");
        }
        System.err.println("SKIPPED: " + message);
        return Assumptions.abort(message);
    }
}
