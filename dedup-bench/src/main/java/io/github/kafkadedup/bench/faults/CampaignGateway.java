package io.github.kafkadedup.bench.faults;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.github.kafkadedup.test.Loopback;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The outside system. Each of its services acts whenever asked, keeps a log, and now and then refuses or loses something. */
final class CampaignGateway implements AutoCloseable {
    private final InetSocketAddress address = Loopback.freeAddress();
    private final HttpServer server;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    // By the path of a call, which is its service and its order.
    private final List<String> log = Collections.synchronizedList(new ArrayList<>());
    private final Set<String> served = ConcurrentHashMap.newKeySet();
    private final Set<String> seen = ConcurrentHashMap.newKeySet();
    private final long seed;
    private volatile @Nullable Fault outage;
    private volatile boolean reliable;
    private volatile Duration callTime = Duration.ZERO;

    CampaignGateway(long seed) throws IOException {
        this.seed = seed;
        System.setProperty("sun.net.httpserver.nodelay", "true");
        server = HttpServer.create(address, 0);
        server.setExecutor(threads);
        server.createContext("/", this::handle);
        server.start();
    }

    String url() {
        return "http://" + Loopback.HOST + ":" + address.getPort() + "/";
    }

    /** Stops the mishaps. Each keeps a record waiting for the reconciler, which would hide whether the rest has caught up. */
    void beReliable(boolean reliable) {
        this.reliable = reliable;
    }

    void takeTime(Duration ofEachCall) {
        callTime = ofEachCall;
    }

    /** Begins an outage, or with null ends it. */
    void suffer(@Nullable Fault outage) {
        this.outage = outage;
    }

    List<Integer> log(String service) {
        String prefix = "/" + service + "/";
        return List.copyOf(log).stream()
                .filter(call -> call.startsWith(prefix))
                .map(call -> Integer.valueOf(call.substring(prefix.length())))
                .toList();
    }

    private void handle(HttpExchange exchange) throws IOException {
        try (exchange) {
            String call = exchange.getRequestURI().getPath();
            Fault away = outage;
            if (away != null) {
                if (away == Fault.GATEWAY_REFUSES) {
                    exchange.sendResponseHeaders(429, -1);
                }
                return;
            }
            if (exchange.getRequestMethod().equals("GET")) {
                exchange.sendResponseHeaders(served.contains(call) ? 204 : 404, -1);
                return;
            }
            int luck =
                    seen.add(call) && !reliable ? new SplittableRandom(seed * 31 + call.hashCode()).nextInt(400) : -1;
            boolean refuses = luck == 0;
            boolean losesRequest = luck == 1;
            boolean losesReply = luck == 2;
            if (!refuses && !losesRequest) {
                log.add(call);
                served.add(call);
            }
            LockSupport.parkNanos(callTime.toNanos());
            if (!losesRequest && !losesReply) {
                exchange.sendResponseHeaders(refuses ? 429 : 204, -1);
            }
        }
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }
}
