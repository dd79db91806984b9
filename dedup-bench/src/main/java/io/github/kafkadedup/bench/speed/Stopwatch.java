package io.github.kafkadedup.bench.speed;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongFunction;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Times every contender from outside: from its first poll to each commit of its offsets. Kafka creates it. */
public final class Stopwatch implements ConsumerInterceptor<Object, Object> {
    /** The records that were committed by a moment, and what the gauges showed then. */
    record Mark(long offset, long nanos, List<Long> gauges) {}

    static final List<Mark> MARKS = Collections.synchronizedList(new ArrayList<>());
    static final AtomicLong POLLED = new AtomicLong();
    static volatile Thread consumer = Thread.currentThread();
    static volatile LongFunction<Mark> marker = offset -> new Mark(offset, System.nanoTime(), List.of());

    @Override
    public ConsumerRecords<Object, Object> onConsume(ConsumerRecords<Object, Object> records) {
        POLLED.addAndGet(records.count());
        consumer = Thread.currentThread();
        if (MARKS.isEmpty() && !records.isEmpty()) {
            MARKS.add(marker.apply(0));
        }
        return records;
    }

    @Override
    public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
        offsets.values().stream()
                .filter(committed -> committed.offset() > 0)
                .forEach(committed -> MARKS.add(marker.apply(committed.offset())));
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
