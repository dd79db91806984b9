package io.github.kafkadedup.kafka.internal.lanes;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.Engine;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Outage;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

class LanesTest {
    private static <T> T stub(Class<T> type, Map<String, Object> answers) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(),
                new Class<?>[] {type},
                (self, method, arguments) -> answers.get(method.getName())));
    }

    private final Engine engine = stub(
            Engine.class,
            Map.of(
                    "parallelism",
                    100,
                    "action",
                    new Action("s", Effects.EXTERNAL, "a test", List.of(), false),
                    "outage",
                    stub(Outage.class, Map.of("phase", Outage.Phase.NONE)),
                    "lookAheadOfLanes",
                    stub(LookAhead.class, Map.of("isStale", false))));

    private record Task(Object key, PartitionBacklog backlog, CountDownLatch mayEnd) implements LaneTask {
        @Override
        public Operation forecast() {
            return null;
        }

        @Override
        public End run(LookAhead look, Runnable abandon) {
            Assertions.assertDoesNotThrow(() -> mayEnd.await());
            return End.DONE;
        }
    }

    @Test
    void whereTheProcessMayHaveFewerThreadsEveryRecordStillRuns() {
        AtomicInteger started = new AtomicInteger();
        CountDownLatch refused = new CountDownLatch(1);
        Lanes lanes = new Lanes(engine, task -> new Thread(task) {
            @Override
            public synchronized void start() {
                if (started.incrementAndGet() > 30) {
                    refused.countDown();
                    throw new OutOfMemoryError("unable to create native thread");
                }
                super.start();
            }
        });
        PartitionBacklog backlog = new PartitionBacklog();
        List<Task> tasks = IntStream.range(0, 300)
                .mapToObj(key -> new Task(key, backlog, refused))
                .toList();
        tasks.forEach(task -> backlog.add(task, new OffsetAndMetadata(0), 1));

        lanes.add(tasks);

        eventually(() ->
                assertThat(backlog.bytes()).as("records that have not run").isZero());
        lanes.close();
    }
}
