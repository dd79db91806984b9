package io.github.kafkadedup.bench.stage;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.DatabaseServer;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.MariaDbServer;
import io.github.kafkadedup.test.internal.MySqlServer;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.RedisServer;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;

/** A broker, a database with fsync on, and Redis, all for one run. */
public final class Stage implements AutoCloseable {
    private final Workspace workspace = new Workspace("bench");
    private final AtomicInteger topicNumbers = new AtomicInteger(100);
    public final DatabaseServer server;

    public final DatabaseKind kind;
    public final KafkaBroker broker = own(KafkaBroker.start());
    public final RedisServer redis = own(RedisServer.start());
    public final Topics topics = own(new Topics(broker.bootstrapServers()));

    public Stage(DatabaseKind kind) {
        this.kind = kind;
        server = newServer();
    }

    public DatabaseServer newServer() {
        return own(
                switch (kind) {
                    case POSTGRESQL -> PostgresServer.start(Durability.FSYNC);
                    case MARIADB, CONNECTOR_J -> MariaDbServer.start(Durability.FSYNC);
                    case MYSQL, MYSQL_PREPARED -> MySqlServer.start(Durability.FSYNC);
                    case H2 ->
                        throw new IllegalArgumentException(
                                "--database takes postgresql, mariadb, mysql or mysql_prepared");
                });
    }

    public <T extends AutoCloseable> T own(T resource) {
        return workspace.own(resource);
    }

    public Path file(String name) {
        return workspace.resolve(name);
    }

    public TestDatabase database() {
        return own(kind.createOn(server.access()));
    }

    public String newTopic() {
        String topic = "orders-" + topicNumbers.getAndIncrement();
        topics.create(topic, 1);
        return topic;
    }

    public void crashDatabase() throws IOException {
        server.crash();
        server.restart();
    }

    @Override
    public void close() {
        workspace.close();
    }
}
