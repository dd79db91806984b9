package io.github.kafkadedup.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.console.ConsoleApi;
import io.github.kafkadedup.cli.console.ConsoleServer;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import org.junit.jupiter.api.Test;

class ConsoleServerTest {
    private static String status(ConsoleServer server, String request) throws IOException {
        try (Socket socket = new Socket(Loopback.HOST, URI.create(server.link()).getPort())) {
            socket.getOutputStream().write((request + "\r\nContent-Length: 2\r\n\r\n{}").getBytes(UTF_8));
            return new String(socket.getInputStream().readNBytes(12), UTF_8).substring(9);
        }
    }

    @Test
    void dataNeedsTheTokenAndEveryRequestTheConsolesOwnHostAndOrigin() throws IOException {
        try (Backoffice office = new Backoffice(DatabaseKind.POSTGRESQL);
                ConsoleServer server = new ConsoleServer(new ConsoleApi(Databases.of(office.operator), ""), 0)) {
            String call = "POST /api/scopes HTTP/1.1\r\nHost: ";
            String token =
                    "\r\nAuthorization: Bearer " + URI.create(server.link()).getFragment();

            assertThat(status(server, call + "localhost:1" + token + "\r\nOrigin: http://localhost:1"))
                    .isEqualTo("200");
            assertThat(status(server, call + "localhost:1")).isEqualTo("401");
            assertThat(status(server, call + "localhost:1" + token + "x")).isEqualTo("401");
            assertThat(status(server, call + "localhost.example" + token)).isEqualTo("403");
            assertThat(status(server, call + "localhost:1" + token + "\r\nOrigin: http://localhost:2"))
                    .isEqualTo("403");
            assertThat(status(server, "GET / HTTP/1.1\r\nHost: rebound.example"))
                    .isEqualTo("403");
            assertThat(status(server, "GET /ConsoleServer.class HTTP/1.1\r\nHost: localhost"))
                    .isEqualTo("401");
        }
    }
}
