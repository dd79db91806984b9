package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.SqlAccess;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.springframework.util.Assert;

/** The installed {@code mariadbd}, on a data folder of its own. */
public final class MariaDbServer implements DatabaseServer {
    private final Workspace workspace = new Workspace("mariadb");
    private final InetSocketAddress address = Loopback.freeAddress();
    private final ServerProcess process;

    private MariaDbServer(Durability durability) {
        Path log = workspace.resolve("mariadb.log");
        ServerProcess install = workspace.own(new ServerProcess(
                command("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db"), log));
        Assert.state(install.awaitExit() == 0, install::output);
        process = workspace.own(new ServerProcess(
                command(
                        "mariadbd",
                        "--bind-address=" + Loopback.HOST,
                        "--port=" + address.getPort(),
                        "--socket=" + workspace.resolve("socket"),
                        "--max-connections=400",
                        "--innodb-buffer-pool-size=" + (durability == Durability.FSYNC ? "2G" : "128M"),
                        "--innodb-flush-log-at-trx-commit=" + (durability == Durability.FSYNC ? 1 : 0)),
                log));
    }

    public static boolean isInstalled() {
        return Programs.find("mariadbd").isPresent();
    }

    public static MariaDbServer start(Durability durability) {
        MariaDbServer server = new MariaDbServer(durability);
        server.process.awaitListening(server.address);
        return server;
    }

    private List<String> command(String program, String... options) {
        List<String> command = new ArrayList<>(List.of(
                Programs.require(program).toString(),
                "--no-defaults",
                "--datadir=" + workspace.resolve("data"),
                "--user=" + System.getProperty("user.name")));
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
