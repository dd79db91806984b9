package io.github.kafkadedup.core.spi.content;

import static java.util.Objects.requireNonNullElse;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * Where a record stands. Its text is a stored format. The timestamp tells it from most records at the same offset of a
 * topic that was made anew.
 *
 * @param remadeAt when its topic was made anew, if a record of the topic's earlier life has this very position in a case
 */
public record Position(
        String topic,
        int partition,
        long offset,
        long timestamp,
        @Nullable Long remadeAt) {
    private static final Pattern FORM =
            Pattern.compile("([\\w.-]{1,249})/(\\d{1,9})/(\\d{1,18})/(-?\\d{1,19})(?:_(\\d{1,18}))?");

    public Position(String topic, int partition, long offset, long timestamp) {
        this(topic, partition, offset, timestamp, null);
    }

    public static Position parse(String text) {
        Position position = parseOrNull(text);
        Assert.isTrue(position != null, "Not the position of a Kafka record");
        return position;
    }

    /** Returns null for what stands in place of a position in the row or case of a call. */
    public static @Nullable Position parseOrNull(@Nullable String text) {
        Matcher parts = FORM.matcher(requireNonNullElse(text, ""));
        return parts.matches()
                ? new Position(
                        parts.group(1),
                        Integer.parseInt(parts.group(2)),
                        Long.parseLong(parts.group(3)),
                        Long.parseLong(parts.group(4)),
                        parts.group(5) == null ? null : Long.valueOf(parts.group(5)))
                : null;
    }

    public Position inTopicRemadeAt(long millis) {
        return new Position(topic, partition, offset, timestamp, millis);
    }

    /** Returns it as the broker knows it. */
    public Position inTopic() {
        return new Position(topic, partition, offset, timestamp);
    }

    public Partition inPartition() {
        return new Partition(topic, partition);
    }

    public boolean precedes(Position other) {
        return offset < other.offset && partition == other.partition && topic.equals(other.topic);
    }

    @Override
    public String toString() {
        return topic + "/" + partition + "/" + offset + "/" + timestamp + (remadeAt == null ? "" : "_" + remadeAt);
    }
}
