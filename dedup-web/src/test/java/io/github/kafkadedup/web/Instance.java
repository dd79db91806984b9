package io.github.kafkadedup.web;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.TestDatabase;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import tools.jackson.databind.json.JsonMapper;

/** One running shop, and a client for it. */
final class Instance implements AutoCloseable {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    final int port = Loopback.freeAddress().getPort();
    final List<String> arguments = new ArrayList<>();
    ConfigurableApplicationContext context;

    Instance(TestDatabase db, InetSocketAddress redis, String... more) {
        Map<String, Object> settings = new HashMap<>(db.springProperties());
        settings.putAll(Map.of(
                "server.address",
                Loopback.HOST,
                "server.port",
                port,
                "server.shutdown",
                "immediate",
                "spring.main.banner-mode",
                "off",
                "spring.data.redis.host",
                redis.getHostString(),
                "spring.data.redis.port",
                redis.getPort(),
                "dedup.jdbc.initialize-schema",
                "always",
                "dedup.reconcile-after",
                "0s",
                "dedup.lock.timeout",
                "5s"));
        Stream.of(more).map(setting -> setting.split("=", 2)).forEach(pair -> settings.put(pair[0], pair[1]));
        settings.forEach((name, value) -> arguments.add("--" + name + "=" + value));
    }

    static TestDatabase database() {
        TestDatabase db = DatabaseKind.POSTGRESQL.create();
        db.createTable("orders", "item VARCHAR(100), id VARCHAR(40)");
        return db;
    }

    Instance start(Class<?>... more) {
        // Boot sets up logging and Tomcat for the whole JVM, and not safely from two threads.
        synchronized (Instance.class) {
            context = new SpringApplicationBuilder(Shop.class).sources(more).run(arguments.toArray(String[]::new));
        }
        return this;
    }

    Call post(String path) {
        return new Call(path);
    }

    Call order(String key, String item) {
        return post("/orders").as("user-a").key(key).json("{\"item\": \"" + item + "\"}");
    }

    final class Call {
        private final HttpRequest.Builder request;
        private HttpRequest.BodyPublisher body = HttpRequest.BodyPublishers.noBody();
        private String method = "POST";

        Call(String path) {
            request = HttpRequest.newBuilder();
            to(path);
        }

        Call to(String path) {
            request.uri(URI.create("http://127.0.0.1:" + port + path));
            return this;
        }

        Call header(String name, String value) {
            request.setHeader(name, value);
            return this;
        }

        Call as(String user) {
            return header(
                    "Authorization", "Basic " + Base64.getEncoder().encodeToString((user + ":secret").getBytes(UTF_8)));
        }

        Call key(String key) {
            return header("Idempotency-Key", key);
        }

        Call method(String name) {
            method = name;
            return this;
        }

        Call json(String text) {
            return body("application/json", HttpRequest.BodyPublishers.ofString(text));
        }

        Call form(String text) {
            return body("application/x-www-form-urlencoded", HttpRequest.BodyPublishers.ofString(text));
        }

        Call body(String type, HttpRequest.BodyPublisher content) {
            body = content;
            return header("Content-Type", type);
        }

        CompletableFuture<HttpResponse<String>> start() {
            return HTTP.sendAsync(request.method(method, body).build(), HttpResponse.BodyHandlers.ofString());
        }

        HttpResponse<String> send() {
            return start().join();
        }

        /** Returns the status, and the problem's type or "replayed" where there is one. */
        String outcome() {
            return Instance.outcome(send());
        }
    }

    static String outcome(HttpResponse<String> response) {
        if (response.headers().firstValue("Content-Type").orElse("").equals("application/problem+json")) {
            return response.statusCode() + " "
                    + JsonMapper.shared()
                            .readTree(response.body())
                            .get("type")
                            .asString()
                            .replace("urn:kafka-dedup:", "");
        }
        return response.statusCode()
                + (response.headers().allValues("Idempotent-Replayed").equals(List.of("true")) ? " replayed" : "");
    }

    @Override
    public void close() {
        if (context != null) {
            context.close();
        }
    }
}
