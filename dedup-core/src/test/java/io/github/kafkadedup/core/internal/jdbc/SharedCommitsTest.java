package io.github.kafkadedup.core.internal.jdbc;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.threads.TestClock;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SharedCommitsTest {
    private final TestClock clock = new TestClock();
    private final SharedCommits commits = new SharedCommits(clock);
    private final List<List<String>> written = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Void> firstMayEnd = new CompletableFuture<>();
    private final Map<String, Thread> threads = new HashMap<>();
    private volatile Consumer<List<String>> database = items -> {};

    @BeforeEach
    void holdUpTheFirstWrite() {
        var unused = start(
                "first",
                () -> commits.writeAlone(
                        () -> firstMayEnd.thenApply(ended -> "").join()));
    }

    @AfterEach
    void end() {
        firstMayEnd.complete(null);
    }

    private Future<String> start(String name, Callable<String> write) {
        FutureTask<String> result = new FutureTask<>(write);
        Thread thread = new Thread(result);
        threads.put(name, thread);
        thread.start();
        eventually(() -> assertThat(LockSupport.getBlocker(thread)).isNotNull());
        return result;
    }

    private Future<String> queue(String kind, String item) {
        return start(item, () -> commits.write(kind, item, this::write));
    }

    private List<String> write(List<String> items) {
        database.accept(items);
        written.add(items);
        return items.stream().map(item -> item + " done").toList();
    }

    private List<String> results(List<Future<String>> writes) throws InterruptedException {
        firstMayEnd.complete(null);
        List<String> results = new ArrayList<>();
        for (Future<String> write : writes) {
            try {
                results.add(write.get());
            } catch (ExecutionException e) {
                results.add(e.getCause().getClass().getSimpleName());
            }
        }
        return results;
    }

    @Test
    void writesOfOneKindShareACommitAndEachGetsItsOwnResult() throws Exception {
        List<Future<String>> writes = List.of(queue("claim", "a"), queue("step", "b"), queue("claim", "c"));

        assertThat(results(writes)).containsExactly("a done", "b done", "c done");
        assertThat(written).containsExactly(List.of("a", "c"), List.of("b"));
    }

    @Test
    void aWriteThatCannotWaitGoesAheadOfTheQueue() throws Exception {
        Future<String> claim = queue("claim", "a");
        Future<String> signOfLife =
                start("b", () -> commits.writeAlone(() -> write(List.of("b")).get(0)));

        results(List.of(claim, signOfLife));

        assertThat(written).containsExactly(List.of("b"), List.of("a"));
    }

    @Test
    void oneThatLosesARaceFailsNoOther() throws Exception {
        database = items -> LostRace.unless(!items.contains("c"));

        assertThat(results(Stream.of("a", "b", "c", "d")
                        .map(item -> queue("claim", item))
                        .toList()))
                .containsExactly("a done", "b done", "LostRace", "d done");
    }

    @Test
    void aLockInTheWayOfEachIsWaitedForOnlyForTwoSeconds() throws Exception {
        AtomicInteger tries = new AtomicInteger();
        database = items -> {
            tries.incrementAndGet();
            clock.advanceMillis(1000);
            throw new InboxException(new SQLException("lock time-out", "55P03"));
        };

        assertThat(results(Stream.of("a", "b", "c", "d", "e")
                        .map(item -> queue("claim", item))
                        .toList()))
                .containsOnly("InboxException");
        assertThat(tries).as("all together, and then two alone").hasValue(3);
    }

    @Test
    void afterTenSecondsBehindAWriteThatHangsAWriteGivesUpUnwritten() {
        Future<String> write = queue("claim", "a");

        clock.advanceMillis(10_000);
        LockSupport.unpark(threads.get("a"));

        assertThatThrownBy(write::get).hasCauseInstanceOf(InboxException.class);
        assertThat(written).isEmpty();
    }

    @Test
    void anInterruptIsKeptFromTheWriteAndGivenBack() throws Exception {
        database = items -> assertThat(Thread.currentThread().isInterrupted()).isFalse();
        Future<String> write = start("a", () -> commits.write("claim", "a", this::write) + " " + Thread.interrupted());

        threads.get("a").interrupt();

        assertThat(results(List.of(write))).containsExactly("a done true");
    }
}
