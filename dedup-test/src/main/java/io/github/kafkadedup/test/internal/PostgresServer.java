package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.SqlAccess;
import io.zonky.test.db.postgres.embedded.EmbeddedPostgres;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/** PostgreSQL from binaries that come as a Maven dependency. */
public final class PostgresServer implements DatabaseServer {
    private final Workspace workspace = new Workspace("postgres");
    private final InetSocketAddress address = Loopback.freeAddress();
    private final Durability durability;

    private PostgresServer(Durability durability) {
        this.durability = durability;
        workspace.own(this::crash);
    }

    public static PostgresServer start(Durability durability) {
        PostgresServer server = new PostgresServer(durability);
        server.restart();
        return server;
    }

    @Override
    public SqlAccess access() {
        return new SqlAccess(address, "postgres", "postgres");
    }

    @Override
    public void crash() throws IOException {
        Path pidFile = workspace.resolve("data/postmaster.pid");
        if (Files.exists(pidFile)) {
            ServerProcess.signal(
                    "QUIT", Long.parseLong(Files.readAllLines(pidFile).get(0)));
            // Not a polling library: this also runs in a shutdown hook.
            for (int waits = 0; waits < 1000 && Files.exists(pidFile); waits++) {
                LockSupport.parkNanos(20_000_000);
            }
        }
    }

    @Override
    public void restart() {
        String fsync = durability == Durability.FSYNC ? "on" : "off";
        try {
            // The wrapper of the crashed server still has its lock on this file.
            Files.deleteIfExists(workspace.resolve("data/epg-lock"));
            EmbeddedPostgres.builder()
                    .setOverrideWorkingDirectory(new File(
                            System.getProperty("java.io.tmpdir"), "dedup-postgres-" + System.getProperty("user.name")))
                    .setDataDirectory(workspace.resolve("data"))
                    .setCleanDataDirectory(false)
                    .setRegisterShutdownHook(false)
                    .setPort(address.getPort())
                    .setLocaleConfig("locale", "C")
                    .setServerConfig("listen_addresses", Loopback.HOST)
                    .setServerConfig("unix_socket_directories", "")
                    .setServerConfig("max_connections", "400")
                    .setServerConfig("shared_buffers", durability == Durability.FSYNC ? "2GB" : "128MB")
                    .setServerConfig("max_wal_size", "4GB")
                    .setServerConfig("fsync", fsync)
                    .setServerConfig("synchronous_commit", "on")
                    .setPGStartupWait(Duration.ofSeconds(90))
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        workspace.close();
    }
}
