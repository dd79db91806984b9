package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.SqlAccess;
import io.zonky.test.db.postgres.embedded.EmbeddedPostgres;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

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

    /** Starts a standby on a copy of this server's files, which follows it by way of the given address. */
    public PostgresServer standby(InetSocketAddress wayHere) throws IOException, SQLException {
        PostgresServer standby = new PostgresServer(durability);
        Path copy = standby.workspace.resolve("data");
        try (Connection connection = connect()) {
            JdbcTemplate jdbc = new JdbcTemplate(new SingleConnectionDataSource(connection, true));
            jdbc.execute("SELECT pg_backup_start('standby', true)");
            copy(workspace.resolve("data"), copy);
            Files.writeString(
                    copy.resolve("backup_label"),
                    jdbc.queryForObject("SELECT labelfile FROM pg_backup_stop(false)", String.class));
        }
        Files.setPosixFilePermissions(copy, PosixFilePermissions.fromString("rwx------"));
        Files.writeString(copy.resolve("standby.signal"), "");
        Files.writeString(
                copy.resolve("postgresql.auto.conf"),
                "primary_conninfo = 'host=%s port=%s user=postgres'%n".formatted(Loopback.HOST, wayHere.getPort()));
        standby.restart();
        return standby;
    }

    /** The log comes from the primary, and mends whatever changes during the copying. */
    private static void copy(Path from, Path to) throws IOException {
        if (Files.isDirectory(from)) {
            Files.createDirectories(to);
            try (DirectoryStream<Path> files = Files.newDirectoryStream(
                    from, file -> !from.endsWith("pg_wal") && !file.endsWith("postmaster.pid"))) {
                for (Path file : files) {
                    copy(file, to.resolve(file.getFileName()));
                }
            }
            return;
        }
        try {
            Files.copy(from, to);
        } catch (NoSuchFileException deletedMeanwhile) {
            // The log deletes it on the standby too.
        }
    }

    /** Runs statements outside any transaction. */
    public void execute(String... statements) throws SQLException {
        try (Connection connection = connect();
                Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
        }
    }

    private Connection connect() throws SQLException {
        return DriverManager.getConnection(
                "jdbc:postgresql://" + Loopback.HOST + ":" + address.getPort() + "/postgres", "postgres", "postgres");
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
                    .setServerConfig("wal_keep_size", durability == Durability.FSYNC ? "256MB" : "0")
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
