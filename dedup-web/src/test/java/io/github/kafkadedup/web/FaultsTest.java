package io.github.kafkadedup.web;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.TestDatabase;
import io.github.kafkadedup.test.internal.RedisServer;
import io.github.kafkadedup.test.internal.ServerProcess;
import io.github.kafkadedup.test.internal.TcpProxy;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;

class FaultsTest {
    @AutoClose
    private final Workspace workspace = new Workspace("web");

    private final TestDatabase db = workspace.own(Instance.database());
    private final RedisServer redis = workspace.own(RedisServer.start());
    private final String item = UUID.randomUUID().toString();

    private Instance instance(String... settings) {
        return workspace.own(new Instance(db, redis.address(), settings));
    }

    @ParameterizedTest
    @ValueSource(strings = {"all is well", "Redis is down", "the work outlasts the lock"})
    void twoHundredCopiesAcrossTwoInstancesMakeOneOrder(String weather) {
        String ttl = "dedup.lock.ttl=" + (weather.contains("outlasts") ? "100ms" : "5s");
        List<Instance> instances = List.of(instance(ttl).start(), instance(ttl).start());
        if (weather.contains("down")) {
            redis.process().kill();
        }
        CountDownLatch someRefused = new CountDownLatch(weather.contains("outlasts") ? 110 : 1);
        Shop.STEPS.put(item, () -> {
            StringRedisTemplate locks = instances.get(0).context.getBean(StringRedisTemplate.class);
            eventually(() -> assertThat(weather.contains("outlasts")
                            && !locks.keys("dedup:{order}*").isEmpty())
                    .isFalse());
            return someRefused.await(1, TimeUnit.MINUTES);
        });

        List<HttpResponse<String>> responses = IntStream.range(0, 200)
                .mapToObj(i -> instances
                        .get(i % 2)
                        .order("key", item)
                        .start()
                        .whenComplete((response, failure) -> someRefused.countDown()))
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .toList();

        assertThat(responses)
                .extracting(Instance::outcome)
                .containsOnlyOnce("201")
                .isSubsetOf("201", "201 replayed", "409 still-running");
        assertThat(responses.stream()
                        .filter(response -> response.statusCode() == 201)
                        .map(HttpResponse::body)
                        .distinct())
                .hasSize(1);
        assertThat(db.number("SELECT COUNT(*) FROM orders")).isOne();
        assertThat(Shop.CALLS.get(item)).hasValue(1);
    }

    @Test
    void aKillBetweenCommitAndResponseStillGivesTheRetryTheFirstResponse() {
        Instance victim = instance();
        ServerProcess process = workspace.own(ServerProcess.java(
                Shop.class,
                List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
                victim.arguments,
                workspace.resolve("log")));
        process.awaitListening(new InetSocketAddress(Loopback.HOST, victim.port));
        CompletableFuture<HttpResponse<String>> first =
                victim.order("key", "killed").start();
        eventually(() -> assertThat(process.output()).contains("committed"));

        process.kill();
        HttpResponse<String> retry = instance().start().order("key", "killed").send();

        assertThatThrownBy(first::join).hasCauseInstanceOf(IOException.class);
        assertThat(Instance.outcome(retry)).isEqualTo("201 replayed");
        assertThat(retry.body()).contains(db.jdbc().queryForObject("SELECT id FROM orders", String.class));
    }

    @Test
    void whileTheDatabaseIsAwayNothingRunsAndADoubleClickFollowsTheOutageSetting() throws IOException {
        TcpProxy line = workspace.own(new TcpProxy(db.server().address()));
        Instance waiting = instance(
                        "spring.datasource.url=" + db.urlThrough(line.address()),
                        "spring.datasource.hikari.connection-timeout=500",
                        "dedup.lock.on-outage=defer",
                        "dedup.lock.timeout=1s")
                .start();
        Instance going = instance("dedup.lock.timeout=1s").start();

        line.down();
        assertThat(waiting.order("key", item).outcome()).isEqualTo("503 unavailable");
        assertThat(Shop.CALLS).doesNotContainKey(item);

        redis.process().kill();
        assertThat(Stream.of(waiting, going, going)
                        .map(shop -> shop.post("/orders/x/remind").as("user-a").outcome()))
                .containsExactly("503 unavailable", "200", "200");
    }

    @Test
    void with202OnlyTheSameCallerCanReadTheStatusAndAClickIsAllowedAgainAfterItsWindow() {
        Instance shop =
                instance("dedup.web.accept-while-running=true", "window=1s").start();
        CountDownLatch release = new CountDownLatch(1);
        Shop.STEPS.put(item, () -> release.await(1, TimeUnit.MINUTES));
        CompletableFuture<HttpResponse<String>> first =
                shop.order("a/b&c", item).start();
        eventually(() -> assertThat(Shop.CALLS).containsKey(item));

        HttpResponse<String> accepted = shop.order("a/b&c", item).send();
        Instance.Call status = shop.post(
                        accepted.headers().firstValue("Location").orElseThrow())
                .method("GET");

        assertThat(accepted.statusCode()).isEqualTo(202);
        assertThat(status.as("user-b").outcome()).isEqualTo("404");
        assertThat(status.as("user-a").send().body()).isEqualTo("{\"state\":\"processing\"}");
        release.countDown();
        first.join();
        assertThat(status.send().body()).isEqualTo("{\"state\":\"succeeded\"}");
        Instance.Call click = shop.post("/orders/x/remind").as("user-a");
        click.send();
        eventually(() -> assertThat(click.outcome()).isEqualTo("200"));
    }

    @Test
    void aSubmitLockWithoutRedisStopsStartUp() {
        assertThatThrownBy(() -> instance("dedup.lock.type=none").start())
                .hasMessageContainingAll("Orders.", "there is no Redis");
    }

    @Test
    void theRetriesOfARequestWithStepsAskAtTheStepAndGoOnBehindIt() {
        Instance instance = instance().start();
        AtomicInteger charges = new AtomicInteger();
        Shop.STEPS.put("charge " + item, () -> {
            charges.incrementAndGet();
            throw new SocketTimeoutException();
        });
        Shop.STEPS.put(item, () -> {
            Shop.STEPS.remove(item);
            throw new ResponseStatusException(HttpStatus.BAD_GATEWAY);
        });
        Instance.Call checkout = instance.post("/checkout?item=" + item).key("key");

        assertThat(checkout.outcome()).isEqualTo("500 outcome-unknown");
        assertThat(checkout.outcome()).as("while nobody can tell").isEqualTo("500 outcome-unknown");
        Shop.STEPS.put("ask " + item, () -> Verdict.happened("receipt"));
        assertThat(checkout.outcome()).as("a failure behind the step").isEqualTo("502");
        assertThat(instance.post("/checkout?item=other").key("key").outcome()).isEqualTo("422 key-reused");
        assertThat(checkout.send().body()).isEqualTo("receipt");
        assertThat(checkout.outcome()).isEqualTo("200 replayed");

        assertThat(charges).hasValue(1);
        assertThat(db.number("SELECT COUNT(*) FROM orders")).isEqualTo(1);
    }
}
