package io.github.kafkadedup.web;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.Workspace;
import java.net.InetSocketAddress;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

class LargeBodiesTest {
    @AutoClose
    private final Workspace workspace = new Workspace("large");

    /** Runs in a process of its own, with a small heap. */
    static class Small {
        public static void main(String[] args) {
            SpringApplication.run(new Class<?>[] {Shop.class, Uploads.class}, args);
        }
    }

    @RestController
    public static class Uploads {
        private final CyclicBarrier allThere = new CyclicBarrier(8);

        /** Runs before the key is derived, so that all eight fingerprints are made at once. */
        @org.springframework.web.bind.annotation.ModelAttribute
        void awaitTheOthers() throws Exception {
            allThere.await(60, TimeUnit.SECONDS);
        }

        @PostMapping("/large")
        @Idempotent(scope = "large", effects = TRANSACTIONAL, businessKey = "serial")
        public String upload(@RequestBody byte[] body) {
            return "stored";
        }
    }

    private static String filled(String open, IntFunction<String> element, String close) {
        StringBuilder text = new StringBuilder(open);
        for (int i = 0; text.length() < 5_000_000; i++) {
            text.append(i == 0 ? "" : ",").append(element.apply(i));
        }
        return text + close;
    }

    @Test
    void eightBodiesOfFiveMegabytesAtOnceFitAHeapOf256() {
        Instance service = new Instance(workspace.own(Instance.database()), Servers.redis());
        workspace
                .own(ServerProcess.java(
                        Small.class,
                        List.of(
                                "-Xmx256m",
                                "-XX:+ExitOnOutOfMemoryError",
                                "-XX:TieredStopAtLevel=1",
                                "-XX:+UseSerialGC"),
                        service.arguments,
                        workspace.resolve("log")))
                .awaitListening(new InetSocketAddress(Loopback.HOST, service.port));
        List<String> shapes = List.of(
                filled("[", i -> "{\"id\":" + i + ",\"sku\":\"item-" + i + "\"}", "]"),
                filled("[", i -> "{}", "]"),
                filled("{", i -> "\"" + Integer.toString(i * 31, 36) + "\":1", "}"),
                "\"" + "x".repeat(5_000_000) + "\"");

        for (String shape : shapes) {
            for (String expected : List.of("200", "200 replayed")) {
                List<CompletableFuture<HttpResponse<String>>> sent = IntStream.range(0, 8)
                        .mapToObj(i -> service.post("/large")
                                .as("user-a")
                                .json("{\"serial\":\"" + shapes.indexOf(shape) + "-" + i + "\",\"data\":" + shape + "}")
                                .start())
                        .toList();
                assertThat(sent)
                        .extracting(response -> Instance.outcome(response.join()))
                        .containsOnly(expected);
            }
        }
    }
}
