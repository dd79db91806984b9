package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.key.Position;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The ids of topics, asked of the broker no more often than a topic can have been made anew. */
final class TopicIds {
    private static final long LIFE = Duration.ofSeconds(1).toNanos();

    private final ClusterAdmin cluster;
    private final Map<String, Answer> answers = new ConcurrentHashMap<>();

    private record Answer(String id, long offset, long at) {}

    TopicIds(ClusterAdmin cluster) {
        this.cluster = cluster;
    }

    /** A topic that is made anew begins at offset 0, so an answer holds for a moment as long as offsets rise. */
    @Nullable
    String of(Position position, Runnable onChange) {
        Answer last = answers.get(position.sequence());
        long now = System.nanoTime();
        boolean holds = last != null && position.offset() > last.offset() && now - last.at() < LIFE;
        String id = last != null && holds ? last.id() : cluster.topicId(position.topic());
        if (id != null) {
            answers.put(
                    position.sequence(), new Answer(id, position.offset(), last != null && holds ? last.at() : now));
        }
        if (last != null && !last.id().equals(id)) {
            onChange.run();
        }
        return id;
    }
}
