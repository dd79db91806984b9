package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.record.Batches;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Shows the library the settings that a container's consumer really has, and each of its polls, on the listener's
 * thread. Public only for Kafka to create it.
 */
public final class PollWatcher implements ConsumerInterceptor<Object, Object> {
    /** The consumer setting whose value is the {@link Target}. */
    public static final String TARGET = "dedup.poll-watcher";

    private boolean showsPolls;

    public record Target(Consumer<ClientSettings> settings, boolean wantsPolls) {}

    /** Called by the Kafka client. */
    public PollWatcher() {}

    @Override
    public ConsumerRecords<Object, Object> onConsume(ConsumerRecords<Object, Object> records) {
        if (showsPolls) {
            WatchedPoll.begin(Batches.list(records));
        }
        return records;
    }

    @Override
    public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

    @Override
    public void configure(Map<String, ?> configs) {
        if (configs.get(TARGET) instanceof Target target) {
            showsPolls = target.wantsPolls();
            target.settings().accept(ClientSettings.ofRunning(configs, PollWatcher.class, TARGET));
        }
    }

    @Override
    public void close() {}
}
