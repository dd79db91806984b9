package io.github.kafkadedup.web;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Decision;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.Servers;
import io.github.kafkadedup.test.TestDatabase;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.server.ResponseStatusException;

class IdempotentTest {
    @AutoClose
    private static final TestDatabase DB = Instance.database();

    @AutoClose
    private static final Instance SHOP = new Instance(DB, Servers.redis()).start();

    private final String key = UUID.randomUUID().toString();
    private final String item = UUID.randomUUID().toString();

    private long orders() {
        return DB.number("SELECT COUNT(*) FROM orders WHERE item = ?", item);
    }

    private List<Case> cases(String scope) {
        return SHOP.context.getBean(Operator.class).search(scope, key).cases().stream()
                .filter(Case::isOpen)
                .toList();
    }

    @Test
    void aRepeatGetsTheFirstStatusBodyTypeAndLocationButNoCookie() {
        HttpResponse<String> first = SHOP.order(key, item).send();
        HttpResponse<String> respelled = SHOP.order('"' + key + '"', item)
                .json("{ \"sentAt\": \"later\", \"count\": null, \"item\":\"" + item + "\"}")
                .send();
        HttpResponse<String> same = SHOP.order(key, item).send();

        assertThat(Instance.outcome(first)).isEqualTo("201");
        assertThat(first.headers().allValues("Set-Cookie")).containsExactly("basket=emptied");
        for (HttpResponse<String> repeat : List.of(respelled, same)) {
            assertThat(Instance.outcome(repeat)).isEqualTo("201 replayed");
            assertThat(repeat.body()).isEqualTo(first.body()).contains("é");
            for (String header : List.of("Location", "Content-Type", "X-Content-Type-Options")) {
                assertThat(repeat.headers().allValues(header))
                        .hasSize(1)
                        .isEqualTo(first.headers().allValues(header));
            }
            assertThat(repeat.headers().allValues("Set-Cookie")).isEmpty();
        }
        assertThat(orders()).isOne();
    }

    @Test
    void redisDoesNotVouchForARequestThatTheDatabaseHasLost() {
        SHOP.order(key, item).send();
        assertThat(SHOP.order(key, item).outcome()).isEqualTo("201 replayed");

        DB.jdbc().update("DELETE FROM orders WHERE item = ?", item);
        DB.jdbc().update("DELETE FROM dedup_inbox WHERE key_label LIKE ?", "%" + key);

        // The first request's lock has up to half a second left.
        eventually(() -> assertThat(SHOP.order(key, item).outcome()).isEqualTo("201"));
        assertThat(orders()).isOne();
    }

    @Test
    void anotherTenantsRequestIsNoRepeat() {
        SHOP.order(key, item).header("X-Tenant-ID", "acme").send();

        assertThat(Stream.of("acme", "globex")
                        .map(tenant -> Instance.outcome(SHOP.order(key, item)
                                .header("X-Tenant-ID", tenant)
                                .send())))
                .satisfiesExactly(
                        own -> assertThat(own).isEqualTo("201 replayed"),
                        other -> assertThat(other).startsWith("422"));
    }

    @Test
    void aKeyMustBeThereAndWellFormed() {
        assertThat(SHOP.post("/orders").as("user-a").json("{\"item\": \"x\"}").outcome())
                .isEqualTo("400 key-missing");
        assertThat(Stream.of("", "\"\"", "\"open", "a b", "a,b", "x".repeat(256), '"' + "x".repeat(7000) + '"')
                        .map(bad -> SHOP.order(bad, item).outcome()))
                .containsOnly("400 key-malformed");
        assertThat(Stream.of("x".repeat(219) + key, "\"a \\\" b" + key + "\"")
                        .map(good -> SHOP.order(good, item).outcome()))
                .containsOnly("201");
    }

    @Test
    void twoUsersOrTenantsWithOneKeyAreIndependent() {
        assertThat(Stream.of("user-a", "user-b")
                        .map(user -> SHOP.order(key, item).as(user).outcome()))
                .containsOnly("201");
        assertThat(Stream.of("a", "b", "a")
                        .map(tenant -> SHOP.post("/form")
                                .header("Tenant", tenant)
                                .key(key)
                                .form("item=" + item)
                                .outcome()))
                .containsExactly("302", "302", "302 replayed");
        assertThat(SHOP.post("/form").key(key).form("item=" + item).outcome()).isEqualTo("400 key-missing");
        assertThat(orders()).isEqualTo(4);
    }

    @Test
    void oneKeyWithAnotherBodyQueryPathMethodFormOrFileIsRefusedAndOpensNoCase() {
        Function<String, Instance.Call> form =
                text -> SHOP.post("/form").header("Tenant", "a").key(key).form(text);
        Function<String, Instance.Call> upload = text -> {
            String boundary = UUID.randomUUID().toString();
            return SHOP.post("/upload")
                    .key(key)
                    .body(
                            "multipart/form-data; boundary=" + boundary,
                            HttpRequest.BodyPublishers.ofString(
                                    "--%1$s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"f\"\r\n\r\n%2$s\r\n--%1$s--\r\n"
                                            .formatted(boundary, text)));
        };
        assertThat(Stream.of(
                                SHOP.order(key, item),
                                form.apply("item=" + item + "&b=1"),
                                form.apply("b=1&item=" + item),
                                upload.apply(item),
                                upload.apply(item))
                        .map(Instance.Call::outcome))
                .containsExactly("201", "302", "302 replayed", "202", "202 replayed");

        assertThat(Stream.of(
                                SHOP.order(key, "other"),
                                SHOP.order(key, item).to("/orders?gift=true"),
                                SHOP.order(key, item).to("/orders/other"),
                                SHOP.order(key, item).method("PUT"),
                                form.apply("item=" + item + "&b=2"),
                                upload.apply("other"))
                        .map(Instance.Call::outcome))
                .containsOnly("422 key-reused");
        assertThat(cases("order")).isEmpty();
        assertThat(orders()).isEqualTo(3);
    }

    @Test
    void aRequestRefusedBeforeTheControllerLeavesTheKeyFree() {
        assertThat(SHOP.order(key, " ").send().statusCode()).isEqualTo(400);
        assertThat(SHOP.post("/charges?cents=0&item=" + item).key(key).outcome())
                .isEqualTo("500");

        assertThat(SHOP.order(key, item).outcome()).isEqualTo("201");
        assertThat(SHOP.post("/charges?cents=1&item=" + item).key(key).outcome())
                .isEqualTo("201");
    }

    @Test
    void authenticationAndMethodSecurityComeBeforeAReplay() {
        SHOP.order(key, item).as(key).send();

        assertThat(SHOP.order(key, item).header("Authorization", "Basic eDp4").outcome())
                .isEqualTo("401");
        Shop.BANNED.add(key);
        assertThat(SHOP.order(key, item).as(key).outcome()).isEqualTo("403");
    }

    @Test
    void aTransactionalFailureRollsBackWithItsHeadersAndTheRetryRuns() {
        Shop.STEPS.put(item, () -> {
            throw new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED);
        });
        HttpResponse<String> failed = SHOP.order(key, item).send();
        Shop.STEPS.remove(item);

        assertThat(failed.statusCode()).isEqualTo(402);
        assertThat(failed.headers().allValues("Set-Cookie")).isEmpty();
        assertThat(SHOP.order(key, item).outcome()).isEqualTo("201");
        assertThat(orders()).isOne();
    }

    @Test
    void aRepeatOfARunningRequestGets409AndAClientThatHungUpCausesNoSecondRun() throws Exception {
        CountDownLatch release = new CountDownLatch(1);
        Shop.STEPS.put(item, () -> release.await(1, TimeUnit.MINUTES));
        CompletableFuture<HttpResponse<String>> first = SHOP.order(key, item).start();
        eventually(() -> assertThat(Shop.CALLS).containsKey(item));

        HttpResponse<String> repeat = SHOP.order(key, item).send();
        assertThat(SHOP.order(key, "other").outcome()).isEqualTo("422 key-reused");
        first.cancel(true);
        release.countDown();

        assertThat(Instance.outcome(repeat)).isEqualTo("409 still-running");
        assertThat(repeat.headers().allValues("Retry-After")).containsExactly("1");
        eventually(() -> assertThat(SHOP.order(key, item).outcome()).isEqualTo("201 replayed"));
        assertThat(Shop.CALLS.get(item)).hasValue(1);
    }

    @Test
    void aResponseTooLargeToStoreIsSentOnceAndItsRepeatSaysThatTheWorkIsDone() {
        Instance.Call large = SHOP.order(key, item).json("{\"item\": \"" + item + "\", \"count\": 600000}");

        assertThat(large.send().body()).hasSizeGreaterThan(600_000);
        assertThat(large.outcome()).isEqualTo("409 already-done");
        assertThat(orders()).isOne();
    }

    @Test
    void aBodyOverTenMegabytesIsRefusedBeforeItIsSentOrOnceItPassesTheLimit() throws IOException {
        try (Socket socket = new Socket(Loopback.HOST, SHOP.port)) {
            socket.getOutputStream()
                    .write("POST /upload HTTP/1.1\r\nHost: x\r\nContent-Length: 10485761\r\n\r\n".getBytes(UTF_8));
            assertThat(socket.getInputStream().readNBytes(12)).asString(UTF_8).isEqualTo("HTTP/1.1 413");
        }
        HttpRequest.BodyPublisher chunked =
                HttpRequest.BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(new byte[10_485_761]));

        assertThat(SHOP.order(key, item).body("application/json", chunked).outcome())
                .isEqualTo("413 too-large");
    }

    private Instance.Call doubtfulCharge() {
        Shop.STEPS.put(item, () -> {
            throw Shop.CALLS.get(item).get() == 1 ? new ConnectException() : new SocketTimeoutException();
        });
        Instance.Call charge = SHOP.post("/charges?cents=1&item=" + item).key(key);
        assertThat(Stream.generate(charge::outcome).limit(3))
                .containsExactly("500", "500 outcome-unknown", "500 outcome-unknown");
        assertThat(Shop.CALLS.get(item)).hasValue(2);
        assertThat(cases("charge")).extracting(Case::reason).containsExactly(Reason.UNKNOWN);
        Shop.STEPS.remove(item);
        return charge;
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theRetryOfADoubtfulRequestAsksTheReconcilerAndGetsTheSettledResult(boolean happened) {
        Instance.Call charge = doubtfulCharge();
        Shop.STEPS.put(
                "ask " + item,
                () -> happened ? Verdict.happened(ResponseEntity.status(201).body("found")) : Verdict.didNotHappen());

        HttpResponse<String> settled = charge.send();

        assertThat(settled.statusCode()).isEqualTo(201);
        assertThat(settled.body().equals("found")).isEqualTo(happened);
        assertThat(charge.send().body()).isEqualTo(settled.body());
        assertThat(orders()).isEqualTo(happened ? 0 : 1);
        assertThat(cases("charge")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"SUCCEEDED,409 already-done", "DISCARD,410 discarded", "DID_NOT_HAPPEN,201"})
    void anOperatorsDecisionReachesTheClientsNextRetry(Decision decision, String outcome) {
        Instance.Call charge = doubtfulCharge();

        SHOP.context.getBean(Operator.class).decide(cases("charge").get(0), decision, "tester", "");

        assertThat(charge.outcome()).isEqualTo(outcome);
    }

    @Test
    void aCallbackIsKeyedByItsSerialNumberWhereverThatIs() {
        String path = "/callbacks/bank?item=" + item;
        List<Instance.Call> callbacks = List.of(
                SHOP.post(path + "&serial=1" + key),
                SHOP.post(path).form("signature=a&serial=2" + key),
                SHOP.post(path).json("{\"serial\": \"3" + key + "\"}"),
                SHOP.post("/callbacks/other?item=" + item + "&serial=1" + key));

        List<String> acknowledgements =
                callbacks.stream().map(callback -> callback.send().body()).toList();

        assertThat(callbacks)
                .extracting(callback -> callback.send().body())
                .isEqualTo(acknowledgements)
                .doesNotHaveDuplicates();
        assertThat(SHOP.post(path).form("signature=b&serial=2" + key).outcome()).isEqualTo("200 replayed");
        assertThat(callbacks.get(0).as("stranger").outcome()).isEqualTo("422 key-reused");
        assertThat(SHOP.post(path).outcome()).isEqualTo("400 key-missing");
        assertThat(orders()).isEqualTo(4);
    }

    @Test
    void aClientsKeysAreKeptForADayAndACallbacksForEver() {
        Operator operator = SHOP.context.getBean(Operator.class);

        assertThat(operator.scope("order").retention()).hasHours(24);
        assertThat(operator.scope("callback").retention()).isNull();
    }

    @Test
    void aDoubleClickOnAFormThatLeadsToAViewGets429() {
        assertThat(Stream.generate(() -> SHOP.post("/page").form("item=" + item).outcome())
                        .limit(2))
                .containsExactly("302", "429 double-submit");
    }

    @Test
    void aDoubleClickIsRefusedForThatCallerAndResourceAlone() {
        String path = "/orders/" + item + "/remind";

        assertThat(Stream.of(
                                SHOP.post(path).as("user-a"),
                                SHOP.post(path).as("user-a"),
                                SHOP.post(path).as("user-b"),
                                SHOP.post("/orders/" + key + "/remind").as("user-a"))
                        .map(Instance.Call::outcome))
                .containsExactly("200", "429 double-submit", "200", "200");
        assertThat(orders()).isEqualTo(2);
    }
}
