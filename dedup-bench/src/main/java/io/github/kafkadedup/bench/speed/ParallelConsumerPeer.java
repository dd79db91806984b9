package io.github.kafkadedup.bench.speed;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import io.github.kafkadedup.bench.stage.Order;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Assertions;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** Confluent's Parallel Consumer, by key. It needs an older Kafka client, so it is made in a class loader of its own. */
public final class ParallelConsumerPeer implements AutoCloseable {
    private static final Supplier<ClassLoader> LOADER = SingletonSupplier.of(ParallelConsumerPeer::loader);

    private final ParallelStreamProcessor<String, byte[]> processor;

    /** Called by {@link #start}. */
    public ParallelConsumerPeer(String broker, String topic, int buffer, BiConsumer<String, byte[]> handler) {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers",
                broker,
                "group.id",
                UUID.randomUUID().toString(),
                "auto.offset.reset",
                "earliest",
                "enable.auto.commit",
                false);
        processor = ParallelStreamProcessor.createEosStreamProcessor(ParallelConsumerOptions.<String, byte[]>builder()
                .consumer(new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer()))
                .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
                .maxConcurrency(ParallelBench.AT_A_TIME)
                .messageBufferSize(buffer)
                .ignoreReflectiveAccessExceptionsForAutoCommitDisabledCheck(true)
                .build());
        processor.subscribe(List.of(topic));
        processor.poll(context -> handler.accept(Order.messageId(context.getSingleConsumerRecord()), context.value()));
    }

    /**
     * Starts to hand each record's message id and value to the handler.
     *
     * @param buffer how many records it takes ahead, or 0 to let it find out
     */
    static AutoCloseable start(String broker, String topic, int buffer, BiConsumer<String, byte[]> handler)
            throws ReflectiveOperationException {
        ClassLoader own = ClassUtils.overrideThreadContextClassLoader(LOADER.get());
        try {
            return (AutoCloseable) LOADER.get()
                    .loadClass(ParallelConsumerPeer.class.getName())
                    .getConstructors()[0]
                    .newInstance(broker, topic, buffer, handler);
        } finally {
            ClassUtils.overrideThreadContextClassLoader(own);
        }
    }

    private static ClassLoader loader() {
        String path = "dedup-bench/target/older-kafka-clients.jar" + File.pathSeparator
                + System.getProperty("java.class.path");
        URL[] urls = Stream.of(path.split(File.pathSeparator, -1))
                .map(entry -> Assertions.assertDoesNotThrow(
                        () -> Path.of(entry).toUri().toURL()))
                .toArray(URL[]::new);
        return new URLClassLoader(urls, ClassLoader.getPlatformClassLoader());
    }

    @Override
    public void close() {
        processor.close();
    }
}
