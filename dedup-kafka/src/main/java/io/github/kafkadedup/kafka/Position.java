package io.github.kafkadedup.kafka;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.springframework.util.Assert;

/** Where a record stands. The timestamp tells it from a record at the same offset of a topic that was made again. */
record Position(String topic, int partition, long offset, long timestamp) {
    private static final Pattern FORM = Pattern.compile("([\\w.-]{1,249})/(\\d{1,9})/(\\d{1,18})/(-?\\d{1,19})");

    static Position of(ConsumerRecord<?, ?> record) {
        return new Position(record.topic(), record.partition(), record.offset(), record.timestamp());
    }

    static Position parse(String text) {
        Matcher parts = FORM.matcher(text);
        Assert.isTrue(parts.matches(), "Not the position of a Kafka record");
        return new Position(
                parts.group(1),
                Integer.parseInt(parts.group(2)),
                Long.parseLong(parts.group(3)),
                Long.parseLong(parts.group(4)));
    }

    static boolean same(ConsumerRecord<?, ?> one, ConsumerRecord<?, ?> other) {
        return one.offset() == other.offset()
                && one.partition() == other.partition()
                && one.topic().equals(other.topic());
    }

    static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    TopicPartition topicPartition() {
        return new TopicPartition(topic, partition);
    }

    @Override
    public String toString() {
        return topic + "/" + partition + "/" + offset + "/" + timestamp;
    }
}
