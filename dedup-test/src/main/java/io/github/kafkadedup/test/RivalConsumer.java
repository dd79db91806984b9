package io.github.kafkadedup.test;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Hands a listener the record that it is working on, as a second consumer would after a rebalance. */
record RivalConsumer(MessageListenerContainer container, ConsumerFactory<?, ?> consumers) {
    /** Returns when the listener has answered, on a thread of its own. */
    void deliverAfter(Duration wait, Topics topics, ProducerRecord<byte[], byte[]> sent) {
        CompletableFuture.runAsync(
                        () -> deliver(topics, sent),
                        CompletableFuture.delayedExecutor(
                                wait.toMillis(), TimeUnit.MILLISECONDS, task -> new Thread(task).start()))
                .join();
    }

    @SuppressWarnings("unchecked")
    private void deliver(Topics topics, ProducerRecord<byte[], byte[]> sent) {
        ConsumerRecord<byte[], byte[]> raw = topics.read(sent.topic()).stream()
                .filter(each -> Arrays.equals(each.value(), sent.value())
                        && Arrays.equals(
                                each.headers().toArray(), sent.headers().toArray()))
                .findFirst()
                .orElseThrow();
        try (Consumer<Object, Object> rival =
                (Consumer<Object, Object>) consumers.createConsumer("dedup-drill", "-drill")) {
            TopicPartition partition = new TopicPartition(raw.topic(), raw.partition());
            rival.assign(List.of(partition));
            rival.seek(partition, raw.offset());
            ConsumerRecord<Object, Object> copy =
                    rival.poll(Duration.ofSeconds(30)).iterator().next();
            Object listener = requireNonNull(container.getContainerProperties().getMessageListener());
            try {
                if (listener instanceof BatchMessageListener<?, ?> batches) {
                    ((BatchMessageListener<Object, Object>) batches)
                            .onMessage(new ArrayList<>(List.of(copy)), () -> {}, rival);
                } else {
                    ((MessageListener<Object, Object>) listener).onMessage(copy, () -> {}, rival);
                }
            } catch (RuntimeException deferred) {
                // The right answer. The counts will show a wrong one.
            }
        }
    }
}
