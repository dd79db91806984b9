package io.github.kafkadedup.kafka.internal.lanes;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.Work;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.junit.jupiter.api.Test;

class KeyQueuesTest {
    private final List<Look> looks = new ArrayList<>();
    private final KeyQueues queues = new KeyQueues(operations -> {
        Look look = new Look(operations.size());
        looks.add(look);
        return look;
    });
    private final PartitionBacklog backlog = new PartitionBacklog();
    private long offsets;

    /** The test says when its locks have run out. */
    private static final class Look implements LookAhead {
        final int records;
        boolean stale;
        boolean closed;

        Look(int records) {
            this.records = records;
        }

        @Override
        public Outcome<Object> deliver(Operation operation, Work work) {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean isStale() {
            return stale;
        }

        @Override
        public void close() {
            closed = true;
        }
    }

    /** Its key is its name's first letter. */
    private record Task(String name, PartitionBacklog backlog) implements LaneTask {
        @Override
        public Object key() {
            return name.charAt(0);
        }

        @Override
        public Operation forecast() {
            return Operation.ofCall(Key.ofPosition("s", name), Fingerprint.NONE);
        }

        @Override
        public End run(LookAhead look, Runnable abandon) {
            return End.DONE;
        }
    }

    private void add(PartitionBacklog to, String... names) {
        for (String name : names) {
            Task task = new Task(name, to);
            to.add(task, new OffsetAndMetadata(offsets++), 1);
            queues.add(task);
        }
        to.reach(new OffsetAndMetadata(offsets));
    }

    private KeyQueues.Turn take(String expected) {
        KeyQueues.Turn turn = queues.take();
        assertThat(turn).isNotNull();
        assertThat(((Task) turn.task()).name()).isEqualTo(expected);
        turn.look().get();
        return turn;
    }

    private void finish(KeyQueues.Turn turn) {
        queues.end(turn, LaneTask.End.DONE);
        queues.takeUnused().forEach(SharedLook::release);
    }

    @Test
    void aKeyRunsOneRecordAtATimeAndTheOldestRecordGoesFirst() {
        add(backlog, "a1", "a2", "b1", "c1");
        KeyQueues.Turn first = take("a1");
        take("b1");

        finish(first);

        take("a2");
        take("c1");
        assertThat(queues.take()).isNull();
    }

    @Test
    void theOffsetStaysAtTheFirstRecordThatIsNotSettled() {
        add(backlog, "a1", "b1");
        KeyQueues.Turn slow = take("a1");
        finish(take("b1"));
        assertThat(backlog.settledUpTo().offset()).isZero();

        finish(slow);

        assertThat(backlog.settledUpTo().offset()).isEqualTo(2);
    }

    @Test
    void aFailedRecordKeepsItsPlaceAndHoldsUpOnlyItsKey() {
        add(backlog, "a1", "a2", "b1");
        KeyQueues.Turn failed = take("a1");

        assertThat(queues.end(failed, new LaneTask.End(LaneTask.Kind.KEY_WAITS, Duration.ZERO)))
                .isTrue();

        take("b1");
        assertThat(queues.take()).isNull();
        queues.makeReady(failed.key());
        take("a1");
    }

    @Test
    void waitingRecordsShareALookWhichClosesBehindTheLast() {
        add(backlog, "a1", "b1", "a2");
        finish(take("a1"));
        finish(take("b1"));
        assertThat(looks).singleElement().matches(look -> look.records == 3 && !look.closed);

        finish(take("a2"));

        assertThat(looks).singleElement().matches(look -> look.closed);
    }

    @Test
    void aKeyLooksAgainBehindAParkedRecordAndOnceItsLookIsStale() {
        add(backlog, "a1", "a2", "a3");
        queues.end(take("a1"), LaneTask.End.DISPOSED_OF);
        finish(take("a2"));
        assertThat(looks).hasSize(2);

        looks.get(1).stale = true;
        take("a3");

        assertThat(looks).hasSize(3);
    }

    @Test
    void aPausedPartitionStartsNothingUntilItIsResumed() {
        add(backlog, "a1");
        add(new PartitionBacklog(), "b1");
        backlog.setPaused(true);
        take("b1");
        assertThat(queues.take()).isNull();

        backlog.setPaused(false);
        queues.resumePaused();

        take("a1");
    }

    @Test
    void aRunningRecordIsNotOvertakenWhenItsPartitionGoesAndComesBack() {
        add(backlog, "a1", "a2");
        KeyQueues.Turn running = take("a1");
        backlog.drop();
        queues.removeDropped();

        add(new PartitionBacklog(), "a1 again");

        assertThat(queues.take()).isNull();
        finish(running);
        take("a1 again");
    }
}
