package io.github.kafkadedup.core.spi.threads;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

class LanesTest {
    private final Scheduler scheduler = new Scheduler();
    private final CountDownLatch mayEnd = new CountDownLatch(1);

    /** Its tasks wait for the latch. */
    private final class Waiting implements Lanes.Feed {
        final AtomicInteger left;
        final AtomicInteger ended = new AtomicInteger();
        final Queue<Runnable> running = new ConcurrentLinkedQueue<>();

        Waiting(int tasks) {
            left = new AtomicInteger(tasks);
        }

        @Override
        public boolean isReady() {
            return left.get() > 0;
        }

        @Override
        public Runnable next(Runnable abandon) {
            if (left.getAndUpdate(count -> Math.max(0, count - 1)) == 0) {
                return null;
            }
            running.add(abandon);
            return () -> {
                Assertions.assertDoesNotThrow(() -> mayEnd.await());
                ended.incrementAndGet();
            };
        }
    }

    private Lanes start(int most, ThreadFactory threads, Waiting... feeds) {
        Lanes lanes = new Lanes("s", most, threads, scheduler);
        Stream.of(feeds).forEach(lanes::add);
        lanes.call();
        return lanes;
    }

    @AfterEach
    void end() {
        mayEnd.countDown();
        scheduler.close();
    }

    @Test
    void twoBusyFeedsGetHalfOfTheLanesEach() {
        Waiting cases = new Waiting(100);
        Waiting records = new Waiting(100);

        Lanes lanes = start(10, Threads.daemons("lane-"), cases, records);

        eventually(() -> assertThat(List.of(cases.running.size(), records.running.size()))
                .containsExactly(5, 5));
        lanes.close();
    }

    @Test
    void anotherLaneTakesThePlaceOfOneThatHangs() {
        Waiting feed = new Waiting(3);
        Lanes lanes = start(1, Threads.daemons("lane-"), feed);
        eventually(() -> assertThat(feed.running).hasSize(1));

        feed.running.element().run();

        eventually(() -> assertThat(feed.running).hasSize(2));
        assertThat(feed.left).hasValue(1);
        mayEnd.countDown();
        eventually(() -> assertThat(feed.ended).hasValue(3));
        lanes.close();
    }

    @Test
    void aLaneThatAnErrorEndsIsReplaced() {
        Waiting feed = new Waiting(1);
        AtomicBoolean failed = new AtomicBoolean();
        Lanes lanes = new Lanes("s", 1, Threads.daemons("lane-"), scheduler);
        lanes.add(new Lanes.Feed() {
            @Override
            public boolean isReady() {
                return feed.isReady();
            }

            @Override
            public Runnable next(Runnable abandon) {
                if (!failed.getAndSet(true)) {
                    throw new OutOfMemoryError("on purpose");
                }
                return feed.next(abandon);
            }
        });

        lanes.call();

        eventually(() -> assertThat(feed.running).hasSize(1));
        lanes.close();
    }

    @Test
    void whereTheProcessMayHaveFewerThreadsEveryTaskStillRuns() {
        AtomicInteger started = new AtomicInteger();
        Waiting feed = new Waiting(300);

        Lanes lanes = start(
                100,
                task -> new Thread(task) {
                    @Override
                    public synchronized void start() {
                        if (started.incrementAndGet() > 30) {
                            mayEnd.countDown();
                            throw new OutOfMemoryError("unable to create native thread");
                        }
                        super.start();
                    }
                },
                feed);

        eventually(() -> assertThat(feed.ended).hasValue(300));
        lanes.close();
    }
}
