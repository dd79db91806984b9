package io.github.kafkadedup.bench.stage;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.Topics;
import io.github.kafkadedup.test.internal.Durability;
import io.github.kafkadedup.test.internal.KafkaBroker;
import io.github.kafkadedup.test.internal.MariaDbServer;
import io.github.kafkadedup.test.internal.PostgresServer;
import io.github.kafkadedup.test.internal.RedisServer;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** A broker, a database with fsync on, and Redis, all for one run. */
public final class Stage implements AutoCloseable {
    private final Workspace workspace = new Workspace("bench");
    private final AtomicInteger topicNumbers = new AtomicInteger(100);
    private final @Nullable PostgresServer postgres;
    private final @Nullable MariaDbServer mariadb;

    public final DatabaseKind kind;
    public final KafkaBroker broker = own(KafkaBroker.start());
    public final RedisServer redis = own(RedisServer.start());
    public final Topics topics = own(new Topics(broker.bootstrapServers()));

    public Stage(DatabaseKind kind) {
        Assert.isTrue(
                kind == DatabaseKind.POSTGRESQL || kind == DatabaseKind.MARIADB,
                "--database takes postgresql or mariadb");
        this.kind = kind;
        postgres = kind == DatabaseKind.POSTGRESQL ? own(PostgresServer.start(Durability.FSYNC)) : null;
        mariadb = postgres == null ? own(MariaDbServer.start(Durability.FSYNC)) : null;
    }

    public <T extends AutoCloseable> T own(T resource) {
        return workspace.own(resource);
    }

    public Path file(String name) {
        return workspace.resolve(name);
    }

    public TestDatabase database() {
        return own(kind.createOn(
                postgres != null ? postgres.access() : requireNonNull(mariadb).access()));
    }

    public String newTopic() {
        String topic = "orders-" + topicNumbers.getAndIncrement();
        topics.create(topic, 1);
        return topic;
    }

    public void crashDatabase() throws IOException {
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
