package io.github.kafkadedup.kafka.internal.sending;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.spi.Message;
import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.core.spi.Sends;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ApiException;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * Stands in front of an application's producer, and stores or watches what deduplicated work sends. All else goes
 * through. It is a proxy because the interface has other methods in each release of Kafka.
 */
public final class SendCatcher implements InvocationHandler {
    private final Producer<Object, Object> real;
    private final Publisher publisher;
    private final SingletonSupplier<RecordWriter> writer;
    private final Framework framework;
    private volatile boolean hasWriter;

    // A producer in a Kafka transaction belongs to one thread.
    private @Nullable KafkaTransaction transaction;

    /**
     * A transaction of the producer's.
     *
     * @param work the work that has begun it, or null
     * @param followsDatabase whether it commits only after the database's transaction has
     * @param stored what that work has sent in it
     */
    private record KafkaTransaction(@Nullable Sends work, BooleanSupplier followsDatabase, List<Sends.Stored> stored) {
        @SuppressWarnings("ReferenceEquality")
        boolean outlasts(Sends sends) {
            return work != sends || followsDatabase.getAsBoolean();
        }
    }

    /** What only the code around the producer knows about a send on this thread. */
    public interface Framework {
        Framework NONE = new Framework() {};

        /** Tells whether the sender will wait for an answer, which a stored request could never get. */
        default boolean awaitsReply(ProducerRecord<?, ?> record) {
            return false;
        }

        /** Tells whether a send that fails at once is thrown to the sender, which may then deal with it. */
        default boolean throwsAtOnce() {
            return false;
        }

        /** Called as a Kafka transaction begins. What it returns tells later whether that ends with the database's. */
        default BooleanSupplier onBegin() {
            return () -> false;
        }
    }

    private SendCatcher(
            Producer<Object, Object> real, Publisher publisher, Supplier<RecordWriter> writer, Framework framework) {
        this.real = real;
        this.publisher = publisher;
        this.framework = framework;
        this.writer = SingletonSupplier.of(() -> {
            RecordWriter made = writer.get();
            hasWriter = true;
            return made;
        });
    }

    /** The writer is made for the first send that is stored. */
    @SuppressWarnings("unchecked")
    public static <K, V> Producer<K, V> around(
            Producer<K, V> real, Publisher publisher, Supplier<RecordWriter> writer, Framework framework) {
        SendCatcher catcher = new SendCatcher((Producer<Object, Object>) real, publisher, writer, framework);
        return (Producer<K, V>)
                Proxy.newProxyInstance(SendCatcher.class.getClassLoader(), new Class<?>[] {Producer.class}, catcher);
    }

    @Override
    @SuppressWarnings({"unchecked", "ReferenceEquality"})
    public @Nullable Object invoke(Object self, Method method, @Nullable Object @Nullable [] given) throws Throwable {
        @Nullable Object[] arguments = given == null ? new Object[0] : given;
        Sends sends = Sends.onThisThread();
        switch (method.getName()) {
            case "send" -> {
                return send(
                        (ProducerRecord<Object, Object>) requireNonNull(arguments[0]),
                        arguments.length > 1 ? (Callback) arguments[1] : null,
                        sends);
            }
            case "equals" -> {
                return self == arguments[0];
            }
            case "beginTransaction" -> {
                real.beginTransaction();
                transaction = new KafkaTransaction(sends, framework.onBegin(), new ArrayList<>());
                return null;
            }
            case "commitTransaction" -> {
                real.commitTransaction();
                endTransaction(sends, Sends::place);
                return null;
            }
            case "abortTransaction" -> endTransaction(sends, Sends::withdraw);
            case "close" -> {
                if (hasWriter) {
                    writer.obtain().close();
                }
            }
            default -> {}
        }
        return AopUtils.invokeJoinpointUsingReflection(real, method, arguments);
    }

    @SuppressWarnings("ReferenceEquality")
    private void endTransaction(@Nullable Sends sends, BiConsumer<Sends, List<Sends.Stored>> action) {
        KafkaTransaction ended = transaction;
        transaction = null;
        if (ended != null && sends != null && ended.work() == sends) {
            action.accept(sends, ended.stored());
        }
    }

    /** A Kafka transaction that ends inside the work may still abort, so its sends are not written before it has committed. */
    private void store(Message message, Sends sends) {
        KafkaTransaction open = transaction;
        Sends.Stored send = sends.add(publisher, message);
        if (open != null) {
            open.stored().add(send);
        }
        if (open == null || open.outlasts(sends)) {
            sends.place(List.of(send));
        }
    }

    private Future<RecordMetadata> send(
            ProducerRecord<Object, Object> record, @Nullable Callback callback, @Nullable Sends sends) {
        if (sends == null || sends.mode() == Sends.Mode.UNTOUCHED) {
            return real.send(record, callback);
        }
        // A confirmation means nothing while a Kafka transaction can still abort. So a step's send goes beside that
        // transaction, and EXTERNAL work's send is stored.
        boolean inOpenTransaction =
                sends.mode() != Sends.Mode.STORED && transaction != null && transaction.outlasts(sends);
        if (inOpenTransaction && sends.mode() == Sends.Mode.IN_STEP) {
            return answer(record, callback, sends, this::publishAtOnce);
        }
        if ((sends.mode() == Sends.Mode.STORED || (inOpenTransaction && sends.usesOutbox()))
                && !framework.awaitsReply(record)) {
            return answer(record, callback, sends, message -> store(message, sends));
        }
        Future<RecordMetadata> confirmation = real.send(record, callback);
        if (!confirmation.isDone() || !framework.throwsAtOnce()) {
            sends.await(confirmation);
        }
        return confirmation;
    }

    private void publishAtOnce(Message message) {
        Publisher.Receipt receipt = publisher
                .publish(List.of(new Publisher.Ordered(UUID.randomUUID(), message)), arrived -> true)
                .get(0);
        if (receipt.kind() != Publisher.Receipt.Kind.ARRIVED) {
            throw new KafkaException("The broker has not confirmed the send", receipt.failure());
        }
    }

    /** Answers as a producer with {@code acks=0} does. */
    private Future<RecordMetadata> answer(
            ProducerRecord<Object, Object> record,
            @Nullable Callback callback,
            Sends sends,
            java.util.function.Consumer<Message> destination) {
        TopicPartition partition = new TopicPartition(
                record.topic(), requireNonNullElse(record.partition(), RecordMetadata.UNKNOWN_PARTITION));
        RecordMetadata noOffset =
                new RecordMetadata(partition, -1, -1, requireNonNullElse(record.timestamp(), -1L), -1, -1);
        ApiException refusal = null;
        try {
            destination.accept(writer.obtain().write(record, sends, real));
        } catch (RuntimeException e) {
            sends.setRefusal(e);
            // A plain producer's future is often ignored, and the work would commit without its send.
            if (!(e instanceof ApiException forTheFuture) || !framework.throwsAtOnce()) {
                throw e;
            }
            refusal = forTheFuture;
        }
        if (callback != null) {
            callback.onCompletion(noOffset, refusal);
        }
        return refusal == null ? CompletableFuture.completedFuture(noOffset) : CompletableFuture.failedFuture(refusal);
    }
}
