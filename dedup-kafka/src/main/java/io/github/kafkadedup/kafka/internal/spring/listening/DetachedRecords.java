package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.KafkaUtils;

/** Does what a container would for a record that runs away from its consumer's thread: on a lane, or in a replay. */
final class DetachedRecords {
    @SuppressWarnings("unchecked")
    static final Consumer<Object, Object> NO_CONSUMER = (Consumer<Object, Object>) Proxy.newProxyInstance(
            DetachedRecords.class.getClassLoader(), new Class<?>[] {Consumer.class}, (self, method, arguments) -> {
                if (method.getName().equals("toString")) {
                    return "no consumer";
                }
                throw new UnsupportedOperationException("A replayed or parallel record runs without its consumer");
            });

    private DetachedRecords() {}

    /** Gives the record its container's headers, and this thread its group's id. */
    static void asIfPolled(SpringContainer container, ConsumerRecord<?, ?> record, int tryNumber, Runnable delivery) {
        if (container.properties().isDeliveryAttemptHeader()) {
            record.headers()
                    .remove(KafkaHeaders.DELIVERY_ATTEMPT)
                    .add(
                            KafkaHeaders.DELIVERY_ATTEMPT,
                            ByteBuffer.allocate(4).putInt(tryNumber).array());
        }
        if (container.get().getListenerInfo() != null) {
            record.headers()
                    .remove(KafkaHeaders.LISTENER_INFO)
                    .add(KafkaHeaders.LISTENER_INFO, container.get().getListenerInfo());
        }
        KafkaUtils.setConsumerGroupId(container.get().getGroupId());
        try {
            delivery.run();
        } finally {
            KafkaUtils.clearConsumerGroupId();
        }
    }
}
