package io.github.kafkadedup.test;

import io.github.kafkadedup.test.internal.Containers;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.MariaDbServer;
import io.github.kafkadedup.test.internal.MySqlServer;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.Programs;
import io.github.kafkadedup.test.internal.RedisServer;
import io.github.kafkadedup.test.internal.Workspace;
import java.net.InetSocketAddress;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/**
 * The servers that all tests of one JVM share. Each starts on first use and stops with the JVM. With the system
 * property {@code dedup.test.servers=containers} they come from Testcontainers.
 */
public final class Servers {
    private static final boolean CONTAINERS = "containers".equals(System.getProperty("dedup.test.servers"));

    private static final Supplier<Workspace> SHARED = SingletonSupplier.of(() -> new Workspace("shared"));
    private static final Supplier<String> KAFKA = SingletonSupplier.of(() -> startKafka(SHARED.get(), false));
    private static final Supplier<InetSocketAddress> REDIS = SingletonSupplier.of(() -> startRedis(SHARED.get()));
    private static final Supplier<SqlAccess> POSTGRESQL =
            SingletonSupplier.of(() -> startDatabase(SHARED.get(), DatabaseKind.POSTGRESQL));
    private static final Supplier<SqlAccess> MARIADB =
            SingletonSupplier.of(() -> startDatabase(SHARED.get(), DatabaseKind.MARIADB));

    private static final Supplier<SqlAccess> MYSQL =
            SingletonSupplier.of(() -> startDatabase(SHARED.get(), DatabaseKind.MYSQL));

    private Servers() {}

    /** Returns the broker's bootstrap address. It creates no topic unasked. */
    public static String kafka() {
        return KAFKA.get();
    }

    /** Returns the address of the Redis server. */
    public static InetSocketAddress redis() {
        return REDIS.get();
    }

    static SqlAccess database(DatabaseKind kind) {
        return switch (kind) {
            case POSTGRESQL -> POSTGRESQL.get();
            case MARIADB, CONNECTOR_J -> MARIADB.get();
            case MYSQL, MYSQL_PREPARED -> MYSQL.get();
            case H2 -> startDatabase(SHARED.get(), kind);
        };
    }

    static String startKafka(Workspace owner, boolean createsTopics) {
        return CONTAINERS
                ? Containers.kafka(createsTopics)
                : owner.own(KafkaBroker.start("auto.create.topics.enable=" + createsTopics))
                        .bootstrapServers();
    }

    static InetSocketAddress startRedis(Workspace owner) {
        return CONTAINERS ? Containers.redis() : owner.own(RedisServer.start()).address();
    }

    static SqlAccess startDatabase(Workspace owner, DatabaseKind kind) {
        return switch (kind) {
            case POSTGRESQL ->
                CONTAINERS
                        ? Containers.postgresql()
                        : owner.own(PostgresServer.start(Durability.NONE)).access();
            case MARIADB, CONNECTOR_J -> CONTAINERS ? Containers.mysql() : startMariaDb(owner);
            case MYSQL, MYSQL_PREPARED ->
                CONTAINERS
                        ? Containers.mysql()
                        : owner.own(MySqlServer.start(Durability.NONE)).access();
            case H2 -> new SqlAccess(new InetSocketAddress(Loopback.HOST, 0), "sa", "");
        };
    }

    private static SqlAccess startMariaDb(Workspace owner) {
        Programs.require("mariadbd");
        return owner.own(MariaDbServer.start(Durability.NONE)).access();
    }
}
