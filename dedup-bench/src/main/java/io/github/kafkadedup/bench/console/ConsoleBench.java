package io.github.kafkadedup.bench.console;

import static io.github.kafkadedup.test.Conditions.eventually;

import io.github.kafkadedup.bench.stage.Stage;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.ServerProcess;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.springframework.util.Assert;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "console",
        description = "Times the console's pages and searches with 100,000 cases and 10 million keys.")
public final class ConsoleBench implements Callable<Integer> {
    private static final int ROUNDS = 5;
    private static final String SCOPE = "\"scope\": \"" + LargeInbox.SCOPE + "\"";

    private final HttpClient http =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    @Option(names = "--database", description = "postgresql or mariadb.")
    private DatabaseKind kind = DatabaseKind.POSTGRESQL;

    @Option(names = "--keys")
    private int keys = 10_000_000;

    /** One request of the page, and a piece of the right answer. */
    private record Call(String name, String fields, String expected) {}

    @Override
    public Integer call() {
        try (Stage stage = new Stage(kind)) {
            TestDatabase db = stage.database();
            new LargeInbox(db).fill(keys, 100_000);
            ServerProcess console = stage.own(new ServerProcess(
                    List.of(
                            "./dedup",
                            "console",
                            "--url",
                            db.url(),
                            "--user",
                            db.server().user()),
                    stage.file("console.log")));
            eventually(() -> Assertions.assertTrue(console.output().contains("Open that link"), console::output));
            URI link = URI.create(console.output()
                    .lines()
                    .filter(line -> line.startsWith("http"))
                    .findFirst()
                    .orElseThrow());

            System.out.println("| page | median ms | slowest ms |\n| --- | ---: | ---: |");
            pages().forEach((title, calls) -> {
                long[] millis = IntStream.range(0, ROUNDS)
                        .mapToLong(round -> load(link, calls))
                        .sorted()
                        .toArray();
                System.out.println("| " + title + " | " + millis[ROUNDS / 2] + " | " + millis[ROUNDS - 1] + " |");
            });
        }
        return 0;
    }

    private Map<String, List<Call>> pages() {
        Map<String, List<Call>> pages = new LinkedHashMap<>();
        pages.put("a case, which is opened without its list", List.of(new Call("case", "\"id\": 50002", "parked-")));
        for (String standing : List.of("FOR_A_PERSON", "RECOVERING", "HELD")) {
            String filter = "\"standing\": \"" + standing + "\"";
            pages.put(
                    "the list " + standing,
                    page(new Call("groups", filter, "cases"), new Call("cases", filter, "parked-")));
        }
        String group =
                "\"standing\": \"FOR_A_PERSON\", \"reason\": \"CONFLICT\", \"differences\": \"cents\", \"after\": 90000";
        pages.put(
                "a late page of one group",
                page(new Call("groups", "\"standing\": \"FOR_A_PERSON\"", "cents"), new Call("cases", group, "cents")));
        pages.put("closed cases", page(new Call("closed", "\"after\": 0", "parked-")));
        pages.put(
                "a search for a whole key",
                page(new Call("find", "\"text\": \"" + LargeInbox.KNOWN_KEY + "\"", "SUCCEEDED")));
        pages.put(
                "a search for a case's message id",
                page(new Call("find", "\"text\": \"message-77777\"", "parked-77777")));
        pages.put(
                "a search for a piece that many keys have",
                page(new Call("find", "\"text\": \"order-1\"", "SUCCEEDED")));
        pages.put(
                "a search for a piece that no key has",
                page(new Call("find", "\"text\": \"no such key\"", "\"keys\":[]")));
        return pages;
    }

    /** Every page also has the counts of all scopes, and the chart. */
    private static List<Call> page(Call... own) {
        return Stream.concat(
                        Stream.of(
                                new Call("scopes", "\"after\": 0", "forAPerson"),
                                new Call("activity", "\"after\": 0", "opened")),
                        Stream.of(own))
                .toList();
    }

    /** Makes the calls at once, as the page does, and returns the milliseconds until the last answer. */
    private long load(URI link, List<Call> calls) {
        long start = System.nanoTime();
        calls.stream()
                .map(call -> http.sendAsync(
                                HttpRequest.newBuilder(link.resolve("/api/" + call.name()))
                                        .header("Authorization", "Bearer " + link.getFragment())
                                        .POST(HttpRequest.BodyPublishers.ofString(
                                                "{" + SCOPE + ", " + call.fields() + "}"))
                                        .build(),
                                HttpResponse.BodyHandlers.ofString())
                        .thenAccept(answer -> Assert.state(
                                answer.statusCode() == 200 && answer.body().contains(call.expected()),
                                () -> call + " gave " + answer.body())))
                .toList()
                .forEach(CompletableFuture::join);
        return Duration.ofNanos(System.nanoTime() - start).toMillis();
    }
}
