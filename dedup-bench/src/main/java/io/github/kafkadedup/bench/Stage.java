package io.github.kafkadedup.bench;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Durability;
import io.github.kafkadedup.test.KafkaBroker;
import io.github.kafkadedup.test.MariaDbServer;
import io.github.kafkadedup.test.PostgresServer;
import io.github.kafkadedup.test.RedisServer;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.Workspace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** A broker, a database with fsync on, and Redis, all for one run. */
final class Stage implements AutoCloseable {
    private final Workspace workspace = new Workspace("bench");
    private final AtomicInteger topicNumbers = new AtomicInteger(100);
    private final @Nullable PostgresServer postgres;
    private final @Nullable MariaDbServer mariadb;

    final DatabaseKind kind;
    final KafkaBroker broker = own(KafkaBroker.start());
    final RedisServer redis = own(RedisServer.start());
    final Topics topics = own(new Topics(broker.bootstrapServers()));

    Stage(DatabaseKind kind) {
        Assert.isTrue(
                kind == DatabaseKind.POSTGRESQL || kind == DatabaseKind.MARIADB,
                "--database takes postgresql or mariadb");
        this.kind = kind;
        postgres = kind == DatabaseKind.POSTGRESQL ? own(PostgresServer.start(Durability.FSYNC)) : null;
        mariadb = postgres == null ? own(MariaDbServer.start(Durability.FSYNC)) : null;
    }

    <T extends AutoCloseable> T own(T resource) {
        return workspace.own(resource);
    }

    Path file(String name) {
        return workspace.resolve(name);
    }

    TestDatabase database() {
        return own(kind.createOn(
                postgres != null ? postgres.access() : requireNonNull(mariadb).access()));
    }

    String newTopic() {
        String topic = "orders-" + topicNumbers.getAndIncrement();
        topics.create(topic, 1);
        return topic;
    }

    void crashDatabase() throws IOException {
        if (postgres != null) {
            postgres.crash();
            postgres.restart();
        } else {
            requireNonNull(mariadb).restart();
        }
    }

    @Override
    public void close() {
        workspace.close();
    }
}
