package io.github.kafkadedup.test;

import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.junit.jupiter.api.Assumptions;
import org.springframework.util.function.SingletonSupplier;

/**
 * The servers that all tests of one JVM share. Each starts on first use and stops with the JVM. With the system
 * property {@code dedup.test.servers=containers} they come from Testcontainers.
 */
public final class Servers {
    private static final boolean CONTAINERS = "containers".equals(System.getProperty("dedup.test.servers"));

    private static final Supplier<String> KAFKA = SingletonSupplier.of(
            () -> CONTAINERS ? Containers.kafka() : KafkaBroker.start().bootstrapServers());
    private static final Supplier<InetSocketAddress> REDIS = SingletonSupplier.of(
            () -> CONTAINERS ? Containers.redis() : RedisServer.start().address());
    private static final Supplier<SqlAccess> POSTGRESQL = SingletonSupplier.of(() -> CONTAINERS
            ? Containers.postgresql()
            : PostgresServer.start(Durability.NONE).access());
    private static final Supplier<SqlAccess> MARIADB = SingletonSupplier.of(() -> CONTAINERS
            ? Containers.mysql()
            : MariaDbServer.start(Durability.NONE).access());

    private Servers() {}

    /** Returns the broker's bootstrap address. */
    public static String kafka() {
        return KAFKA.get();
    }

    public static InetSocketAddress redis() {
        return REDIS.get();
    }

    static SqlAccess postgresql() {
        return POSTGRESQL.get();
    }

    static SqlAccess mariadb() {
        if (!CONTAINERS) {
            requireInstalled("mariadbd");
        }
        return MARIADB.get();
    }

    /**
     * Skips the running test, visibly, unless the program is installed. With the system property {@code
     * dedup.test.require-servers=true} it fails instead.
     */
    public static Path requireInstalled(String program) {
        return ServerProcess.find(program).orElseGet(() -> {
            String message = program + " is not installed";
            if (Boolean.getBoolean("dedup.test.require-servers")) {
                throw new IllegalStateException(message + ", and dedup.test.require-servers is set");
            }
            System.err.println("SKIPPED: " + message);
            return Assumptions.abort(message);
        });
    }
}
