package io.github.kafkadedup.test;

import io.github.kafkadedup.test.internal.Containers;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.MariaDbServer;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.Programs;
import io.github.kafkadedup.test.internal.RedisServer;
import java.net.InetSocketAddress;
import java.util.function.Supplier;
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
            Programs.require("mariadbd");
        }
        return MARIADB.get();
    }
}
