package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.SqlAccess;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** MySQL's own {@code mysqld}, on a data folder of its own. */
public final class MySqlServer implements DatabaseServer {
    // MariaDB installs a program of the same name.
    private static final Supplier<Optional<Path>> PROGRAM = SingletonSupplier.of(
            () -> Programs.findAll("mysqld").filter(MySqlServer::isMySql).findFirst());

    private final Path program = PROGRAM.get().orElseGet(() -> Programs.missing("MySQL's mysqld"));
    private final Workspace workspace = new Workspace("mysql");
    private final InetSocketAddress address = Loopback.freeAddress();
    private final ServerProcess process;

    private MySqlServer(Durability durability) {
        Path log = workspace.resolve("mysql.log");
        ServerProcess install = workspace.own(new ServerProcess(command("--initialize-insecure"), log));
        Assert.state(install.awaitExit() == 0, install::output);
        process = workspace.own(new ServerProcess(
                command(
                        "--bind-address=" + Loopback.HOST,
                        "--port=" + address.getPort(),
                        "--socket=" + workspace.resolve("socket"),
                        "--mysqlx=OFF",
                        "--skip-log-bin",
                        "--performance-schema=OFF",
                        "--max-connections=400",
                        "--innodb-flush-log-at-trx-commit=" + (durability == Durability.FSYNC ? 1 : 0)),
                log));
    }

    private static boolean isMySql(Path program) {
        try (Workspace folder = new Workspace("version");
                ServerProcess version =
                        new ServerProcess(List.of(program.toString(), "--version"), folder.resolve("log"))) {
            return version.awaitExit() == 0 && !version.output().contains("MariaDB");
        }
    }

    public static MySqlServer start(Durability durability) {
        MySqlServer server = new MySqlServer(durability);
        server.process.awaitListening(server.address);
        return server;
    }

    private List<String> command(String... options) {
        List<String> command = new ArrayList<>(List.of(
                program.toString(),
                "--no-defaults",
                "--datadir=" + workspace.resolve("data"),
                "--user=" + System.getProperty("user.name"),
                "--character-set-server=utf8mb4",
                // Threads that spin, and a file for each table, cost an emulator most of its time.
                "--innodb-log-writer-threads=OFF",
                "--innodb-sync-spin-loops=0",
                "--innodb-file-per-table=OFF",
                // Under an emulator there is no such system call.
                "--innodb-use-native-aio=0"));
        command.addAll(List.of(options));
        return command;
    }

    @Override
    public SqlAccess access() {
        return new SqlAccess(address, "root", "");
    }

    @Override
    public void crash() {
        process.kill();
    }

    @Override
    public void restart() {
        process.restart();
        process.awaitListening(address);
    }

    @Override
    public void close() {
        workspace.close();
    }
}
