package io.github.kafkadedup.core;

import com.zaxxer.hikari.HikariConfig;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.internal.Programs;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

class PgBouncerTest {
    @Test
    void nothingReliesOnKeepingOneConnection() throws Exception {
        Path program = Programs.require("pgbouncer");
        InetSocketAddress address = Loopback.freeAddress();
        try (Workspace workspace = new Workspace("pgbouncer");
                Rig rig = new Rig(
                                DatabaseKind.POSTGRESQL,
                                pool -> pool.setJdbcUrl(startBouncer(program, address, pool, workspace)))
                        .withShortWaits()) {
            DatabaseFaultsTest.raceAndSettleEveryKindOfCase(rig);
        }
    }

    private static String startBouncer(
            Path program, InetSocketAddress address, HikariConfig pool, Workspace workspace) {
        URI server = URI.create(pool.getJdbcUrl().substring("jdbc:".length()));
        String schema = server.getQuery().substring(server.getQuery().indexOf('=') + 1);
        String settings = """
                [databases]
                inbox = host=%s port=%d dbname=postgres user=%s password=%s connect_query='SET search_path = %s'
                [pgbouncer]
                listen_addr = %s
                listen_port = %d
                unix_socket_dir =
                auth_type = any
                pool_mode = transaction
                server_round_robin = 1
                ignore_startup_parameters = extra_float_digits
                """.formatted(
                        server.getHost(),
                        server.getPort(),
                        pool.getUsername(),
                        pool.getPassword(),
                        schema,
                        Loopback.HOST,
                        address.getPort());
        Path file =
                Assertions.assertDoesNotThrow(() -> Files.writeString(workspace.resolve("pgbouncer.ini"), settings));
        List<String> command = new ArrayList<>(List.of(program.toString(), file.toString()));
        if (System.getProperty("user.name").equals("root")) {
            command.addAll(1, List.of("-u", "nobody"));
        }
        workspace.own(new ServerProcess(command, workspace.resolve("log"))).awaitListening(address);
        return "jdbc:postgresql://" + Loopback.HOST + ":" + address.getPort() + "/inbox?prepareThreshold=0";
    }
}
