package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNullElseGet;

import io.github.kafkadedup.core.spi.Publisher;
import io.github.kafkadedup.kafka.internal.sending.ProducerSettings;
import io.github.kafkadedup.kafka.internal.sending.RecordWriter;
import io.github.kafkadedup.kafka.internal.sending.RelayProducer;
import io.github.kafkadedup.kafka.internal.sending.SendCatcher;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.Serializer;
import org.jspecify.annotations.Nullable;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.core.ProducerPostProcessor;
import org.springframework.kafka.requestreply.ReplyingKafkaTemplate;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.Assert;

/** Puts a {@link SendCatcher} in front of each producer that one factory, or a copy of it, makes. */
final class ProducerInstaller<K, V> implements ProducerPostProcessor<K, V>, SendCatcher.Framework {
    private static final int FRAMES_TO_A_TEMPLATE = 24;

    private final ProducerFactory<K, V> factory;
    private final RelayProducer relay;
    private final Map<String, RelayProducer> ofCopies = new ConcurrentHashMap<>();

    ProducerInstaller(ProducerFactory<K, V> factory, String name) {
        this.factory = factory;
        relay = new RelayProducer(name, this::factorySettings);
        ProducerWatcher.install(factory);
        // Innermost, so that the application's own post-processors, such as tracing, still see each send.
        List<ProducerPostProcessor<K, V>> others = List.copyOf(factory.getPostProcessors());
        others.forEach(factory::removePostProcessor);
        factory.addPostProcessor(this);
        others.stream().filter(other -> !(other instanceof ProducerInstaller)).forEach(factory::addPostProcessor);
    }

    @SuppressWarnings("ReferenceEquality")
    static boolean isIn(ProducerFactory<?, ?> factory) {
        return factory.getPostProcessors().stream()
                .anyMatch(each -> each instanceof ProducerInstaller<?, ?> own && own.factory == factory);
    }

    Publisher relay() {
        return relay;
    }

    private ProducerSettings factorySettings() {
        return ProducerSettings.of(factory.getConfigurationProperties());
    }

    @Override
    public Producer<K, V> apply(Producer<K, V> producer) {
        ProducerSettings shown = ProducerWatcher.take();
        // A copy with interceptors of its own shows nothing, although its factory has the watcher.
        boolean known = shown != null || !ProducerWatcher.isIn(factory);
        ProducerSettings settings = requireNonNullElseGet(shown, this::factorySettings);
        String name = settings.relayName(relay.name(), factorySettings());
        Publisher publisher = name.equals(relay.name())
                ? relay
                : ofCopies.computeIfAbsent(name, unused -> new RelayProducer(name, () -> settings));
        return SendCatcher.around(producer, publisher, () -> writer(settings, known), this);
    }

    private RecordWriter writer(ProducerSettings settings, boolean known) {
        Assert.state(
                known,
                "A send cannot be stored, because its template overrides interceptor.classes and is no bean."
                        + " Make the template a bean, or set dedup.scopes.NAME.outbox=false");
        return new RecordWriter(
                settings,
                serializer(factory.getKeySerializerSupplier(), settings, true),
                serializer(factory.getValueSerializerSupplier(), settings, false));
    }

    private Serializer<?> serializer(
            @Nullable Supplier<? extends @Nullable Serializer<?>> supplier,
            ProducerSettings settings,
            boolean forKeys) {
        Serializer<?> given = supplier == null ? null : supplier.get();
        Class<?> used = settings.serializerClass(forKeys);
        if (given == null || (ProducerWatcher.isIn(factory) && given.getClass() != used)) {
            return settings.serializer(forKeys);
        }
        if (factory instanceof DefaultKafkaProducerFactory<?, ?> usual && usual.isConfigureSerializers()) {
            given.configure(settings.all(), forKeys);
        }
        return given;
    }

    /** Such a template may share its factory with others, and name its headers as it likes, so only the stack can tell. */
    @Override
    public boolean awaitsReply(ProducerRecord<?, ?> record) {
        return record.headers().iterator().hasNext()
                && StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
                        .walk(frames -> frames.limit(FRAMES_TO_A_TEMPLATE)
                                .anyMatch(frame -> frame.getDeclaringClass() == ReplyingKafkaTemplate.class));
    }

    @Override
    public boolean throwsAtOnce() {
        return true;
    }

    /**
     * A template that follows the database's transaction binds its producer to the thread, just after this. So does Kafka's own
     * manager, but that has turned the callbacks off. {@code executeInTransaction} binds nothing.
     */
    @Override
    @SuppressWarnings("ReferenceEquality")
    public BooleanSupplier onBegin() {
        boolean hasCallbacks = TransactionSynchronizationManager.isSynchronizationActive();
        Object before = TransactionSynchronizationManager.getResource(factory);
        return () -> hasCallbacks && TransactionSynchronizationManager.getResource(factory) != before;
    }
}
