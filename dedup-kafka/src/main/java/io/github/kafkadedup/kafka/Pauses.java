package io.github.kafkadedup.kafka;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Pauses one partition for a while. The consumer keeps polling, so it stays in its group and its other partitions flow. */
final class Pauses implements AutoCloseable {
    private final ScheduledExecutorService timer;
    private final Set<Pause> ours = ConcurrentHashMap.newKeySet();

    private record Pause(MessageListenerContainer container, TopicPartition partition) {}

    Pauses() {
        CustomizableThreadFactory threads = new CustomizableThreadFactory("dedup-resume-");
        threads.setDaemon(true);
        timer = new ScheduledThreadPoolExecutor(1, threads, new ThreadPoolExecutor.DiscardPolicy());
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    void pause(MessageListenerContainer container, TopicPartition partition, Duration time) {
        Pause pause = new Pause(container, partition);
        // A pause that the application has asked for is not ours to end.
        if (!container.isRunning() || (isPauseRequested(container, partition) && !ours.contains(pause))) {
            return;
        }
        ours.add(pause);
        container.pausePartition(partition);
        timer.schedule(
                () -> {
                    container.resumePartition(partition);
                    ours.remove(pause);
                },
                time.toMillis(),
                TimeUnit.MILLISECONDS);
    }

    /** Spring Kafka 3.3 notes a pause only in the child that has the partition. */
    private static boolean isPauseRequested(MessageListenerContainer container, TopicPartition partition) {
        return container
                .getContainerFor(partition.topic(), partition.partition())
                .isPartitionPauseRequested(partition);
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }
}
