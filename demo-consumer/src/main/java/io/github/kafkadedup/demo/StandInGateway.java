package io.github.kafkadedup.demo;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.springframework.http.MediaType;
import org.springframework.web.client.RestClient;

/** Stands in for the payment provider and the mail service, in memory. It charges whenever asked, and sends each callback twice. */
final class StandInGateway implements AutoCloseable {
    private final HttpServer server;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final RestClient service;
    private final List<Charge> charges = Collections.synchronizedList(new ArrayList<>());
    private final Map<String, Charge> chargesByKey = new ConcurrentHashMap<>();
    private final Map<String, String> referencesByKey = new ConcurrentHashMap<>();
    private final Map<String, String> mailsByKey = new ConcurrentHashMap<>();
    private final Map<String, Mishap> mishaps = new ConcurrentHashMap<>();

    record Charge(String reference, long cents, String receipt) {}

    enum Mishap {
        /** Charges nothing and says so, until it is mended. */
        REFUSE,
        /** Declines the card, each time. */
        DECLINE,
        /** Takes the mail and hangs up, once. */
        LOSE_MAIL_REPLY,
        /** Charges nothing and hangs up, once. */
        LOSE_REQUEST,
        /** Charges nothing and hangs up, and cannot say so until it is mended. */
        LOSE_TRACK,
        /** Charges and hangs up, once. */
        LOSE_REPLY,
        /** Charges and does not answer, once. */
        HANG
    }

    StandInGateway(InetSocketAddress address, String serviceUrl, String token) throws IOException {
        // Without this, each small reply waits 40 ms for an acknowledgement.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        service = RestClient.builder()
                .baseUrl(serviceUrl)
                .defaultHeader(GatewayToken.HEADER, token)
                .build();
        server = HttpServer.create(address, 0);
        server.setExecutor(threads);
        server.createContext("/charges/", this::charge);
        server.createContext("/mails/", this::mail);
        server.start();
    }

    /** Takes the address to listen on, the port, the service's URL and the token. */
    public static void main(String[] args) throws IOException {
        new StandInGateway(new InetSocketAddress(args[0], Integer.parseInt(args[1])), args[2], args[3]);
    }

    void arrange(String reference, Mishap mishap) {
        mishaps.put(reference, mishap);
    }

    void mend(String reference) {
        mishaps.remove(reference);
    }

    List<Charge> charges() {
        return List.copyOf(charges);
    }

    long chargesOf(String reference) {
        return charges().stream()
                .filter(charge -> charge.reference().equals(reference))
                .count();
    }

    /** Returns the order of each mail that has gone out. */
    List<String> mails() {
        return List.copyOf(mailsByKey.values());
    }

    private void mail(HttpExchange exchange) throws IOException {
        String reference = body(exchange);
        mailsByKey.put(exchange.getRequestURI().getPath(), reference);
        if (mishaps.remove(reference, Mishap.LOSE_MAIL_REPLY)) {
            exchange.close();
        } else {
            reply(exchange, 200, "sent");
        }
    }

    private void charge(HttpExchange exchange) throws IOException {
        String key = exchange.getRequestURI().getPath();
        if (exchange.getRequestMethod().equals("GET")) {
            Charge found = chargesByKey.get(key);
            boolean cannotTell = mishaps.get(referencesByKey.getOrDefault(key, "")) == Mishap.LOSE_TRACK;
            reply(exchange, found != null ? 200 : cannotTell ? 503 : 404, found != null ? found.receipt() : "none");
            return;
        }
        String[] order = body(exchange).split(" ", 2);
        Charge charge =
                new Charge(order[0], Long.parseLong(order[1]), UUID.randomUUID().toString());
        Mishap mishap = mishaps.get(charge.reference());
        if (mishap == Mishap.REFUSE || mishap == Mishap.DECLINE) {
            reply(exchange, mishap == Mishap.REFUSE ? 429 : 402, "no");
            return;
        }
        if (mishap == Mishap.LOSE_TRACK) {
            referencesByKey.put(key, charge.reference());
            exchange.close();
            return;
        }
        if (mishap != Mishap.LOSE_REQUEST) {
            charges.add(charge);
            chargesByKey.put(key, charge);
        }
        if (mishap == null || mishap == Mishap.LOSE_MAIL_REPLY) {
            reply(exchange, 200, charge.receipt());
            callBack(charge);
            return;
        }
        mend(charge.reference());
        if (mishap != Mishap.HANG) {
            exchange.close();
        }
    }

    private static String body(HttpExchange exchange) throws IOException {
        return new String(exchange.getRequestBody().readNBytes(300), UTF_8);
    }

    private void callBack(Charge charge) {
        for (int sent = 0; sent < 2 && charge.reference().startsWith(OrderController.SHOP + "-"); sent++) {
            service.post()
                    .uri(GatewayToken.CALLBACK)
                    .contentType(MediaType.APPLICATION_JSON)
                    .body(new OrderController.Notice(charge.receipt(), charge.reference()))
                    .retrieve()
                    .toBodilessEntity();
        }
    }

    private static void reply(HttpExchange exchange, int status, String text) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, text.length());
            exchange.getResponseBody().write(text.getBytes(UTF_8));
        }
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }
}
