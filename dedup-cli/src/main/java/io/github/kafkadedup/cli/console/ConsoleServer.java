package io.github.kafkadedup.cli.console;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.github.kafkadedup.core.BulkDecision;
import io.github.kafkadedup.core.InboxException;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.core.io.ClassPathResource;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;

/**
 * Serves the console on loopback. Other pages in the same browser and other users of the machine can reach that too,
 * so data needs the token, and every request needs this server's own Host and Origin.
 */
public final class ConsoleServer implements AutoCloseable {
    private static final int LARGEST_REQUEST = 2 * BulkDecision.LARGEST_VALUE;
    private static final JsonMapper JSON = JsonMapper.shared();
    private static final Map<String, String> TYPES =
            Map.of("html", "text/html", "js", "text/javascript", "css", "text/css");
    private static final Pattern FILE = Pattern.compile("/([a-z]+\\.(html|js|css))");

    private final ConsoleApi api;
    private final HttpServer server;
    private final ExecutorService threads = Executors.newFixedThreadPool(12);
    private final String token = UUID.randomUUID().toString();

    public ConsoleServer(ConsoleApi api, int port) throws IOException {
        this.api = api;
        try {
            server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        } catch (BindException e) {
            throw new IllegalArgumentException("Port " + port + " is not free. Choose another --port", e);
        }
        server.setExecutor(threads);
        server.createContext("/", this::handle);
        server.start();
    }

    /** The token is in the fragment, which a browser sends to no server and no referrer. */
    public String link() {
        return "http://127.0.0.1:" + server.getAddress().getPort() + "/#" + token;
    }

    private void handle(HttpExchange exchange) throws IOException {
        try (exchange) {
            String path = exchange.getRequestURI().getPath();
            String host = header(exchange, "Host");
            String origin = header(exchange, "Origin");
            Matcher file = FILE.matcher(path.equals("/") ? "/console.html" : path);
            // Any port, so that the console can be reached through an SSH tunnel.
            if (!host.matches("(127\\.0\\.0\\.1|localhost)(:\\d+)?")
                    || !(origin.isEmpty() || origin.equals("http://" + host))) {
                fail(exchange, 403, "The console answers only its own page");
            } else if (file.matches() && resource(file).exists()) {
                send(
                        exchange,
                        200,
                        requireNonNull(TYPES.get(file.group(2))),
                        resource(file).getContentAsByteArray());
            } else if (!MessageDigest.isEqual(
                    header(exchange, "Authorization").getBytes(UTF_8), ("Bearer " + token).getBytes(UTF_8))) {
                fail(exchange, 401, "Open the link that dedup console printed: it holds the token");
            } else {
                call(exchange, path);
            }
        }
    }

    private static ClassPathResource resource(Matcher file) {
        return new ClassPathResource(file.group(1), ConsoleServer.class);
    }

    private void call(HttpExchange exchange, String path) throws IOException {
        byte[] body = exchange.getRequestBody().readNBytes(LARGEST_REQUEST + 1);
        if (body.length > LARGEST_REQUEST) {
            fail(exchange, 413, "The request is too large");
            return;
        }
        try {
            send(
                    exchange,
                    200,
                    "application/json",
                    JSON.writeValueAsBytes(api.call(path, JSON.readValue(body, Request.class))));
        } catch (IllegalArgumentException | IllegalStateException e) {
            fail(exchange, 400, String.valueOf(e.getMessage()));
        } catch (JacksonException e) {
            fail(exchange, 400, "The address has a value that the console does not know. Choose a scope on the left.");
        } catch (InboxException e) {
            fail(exchange, 503, String.valueOf(e.getMessage()));
        }
    }

    private static String header(HttpExchange exchange, String name) {
        return requireNonNullElse(exchange.getRequestHeaders().getFirst(name), "");
    }

    private static void fail(HttpExchange exchange, int status, String message) throws IOException {
        send(exchange, status, "application/json", JSON.writeValueAsBytes(Map.of("error", message)));
    }

    private static void send(HttpExchange exchange, int status, String type, byte[] body) throws IOException {
        Map.of(
                        "Content-Type", type + "; charset=utf-8",
                        "Content-Security-Policy",
                                "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
                                        + " img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
                        "X-Content-Type-Options", "nosniff",
                        "Referrer-Policy", "same-origin",
                        "Cache-Control", "no-store")
                .forEach(exchange.getResponseHeaders()::set);
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }
}
