package io.github.kafkadedup.kafka.internal.lanes;

import io.github.kafkadedup.core.spi.LookAhead;
import io.github.kafkadedup.core.spi.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One look at the inbox for the waiting records of several keys. The first lane that needs it takes it. That is after all
 * in front of those records have ended, so it shows their cases.
 */
final class SharedLook {
    private final Function<List<Operation>, LookAhead> inbox;
    private final List<LaneTask> tasks = new ArrayList<>();
    private final ReentrantLock reading = new ReentrantLock();
    private final AtomicInteger keys = new AtomicInteger();
    private volatile @Nullable LookAhead look;

    SharedLook(Function<List<Operation>, LookAhead> inbox) {
        this.inbox = inbox;
    }

    /** Takes some records of one key, which must later {@link #release} it. */
    void cover(List<LaneTask> ofOneKey) {
        tasks.addAll(ofOneKey);
        keys.incrementAndGet();
    }

    int size() {
        return tasks.size();
    }

    LookAhead get() {
        LookAhead known = look;
        if (known != null) {
            return known;
        }
        reading.lock();
        try {
            known = look;
            if (known == null) {
                known = inbox.apply(tasks.stream()
                        .map(LaneTask::forecast)
                        .filter(Objects::nonNull)
                        .toList());
                look = known;
                tasks.clear();
            }
            return known;
        } finally {
            reading.unlock();
        }
    }

    boolean isStale() {
        LookAhead known = look;
        return known != null && known.isStale();
    }

    /** The last key to let go releases the locks, which may wait for Redis. */
    void release() {
        LookAhead known = keys.decrementAndGet() == 0 ? look : null;
        if (known != null) {
            known.close();
        }
    }
}
