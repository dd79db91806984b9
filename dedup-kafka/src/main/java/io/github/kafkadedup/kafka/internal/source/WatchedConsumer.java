package io.github.kafkadedup.kafka.internal.source;

import io.github.kafkadedup.core.spi.failure.Failures;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.WakeupException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.support.AopUtils;

/**
 * Stands in front of a consumer, so that its commits have {@link CommitStamps} and its polls follow {@link Rereading}. It is a
 * proxy because the interface has other methods in each release of Kafka.
 */
public final class WatchedConsumer implements InvocationHandler {
    private static final Logger LOG = LoggerFactory.getLogger(WatchedConsumer.class);

    private final Consumer<?, ?> real;
    private final Supplier<@Nullable LaneIntake> lanes;
    private final CommitStamps stamps;
    private final Rereading rereading;

    /** Takes what gives the lanes of the consumer on this thread, if it has any. */
    public WatchedConsumer(Subscription subscription, Consumer<?, ?> real, Supplier<@Nullable LaneIntake> lanes) {
        this.real = real;
        this.lanes = lanes;
        stamps = new CommitStamps(subscription, real);
        rereading = new Rereading(subscription, real, stamps);
    }

    @SuppressWarnings("unchecked")
    public <K, V> Consumer<K, V> proxy() {
        return (Consumer<K, V>)
                Proxy.newProxyInstance(WatchedConsumer.class.getClassLoader(), new Class<?>[] {Consumer.class}, this);
    }

    @Override
    @SuppressWarnings({"unchecked", "ReferenceEquality"})
    public @Nullable Object invoke(Object self, Method method, @Nullable Object @Nullable [] given) throws Throwable {
        @Nullable Object[] arguments = given == null ? new Object[0] : given;
        Map<TopicPartition, OffsetAndMetadata> offsets = arguments.length > 0 && arguments[0] instanceof Map<?, ?> map
                ? (Map<TopicPartition, OffsetAndMetadata>) map
                : null;
        String name = method.getName();
        if (name.equals("equals")) {
            return self == arguments[0];
        } else if (name.equals("commitSync") && offsets != null) {
            stamps.commit(
                    rereading.withoutStale(offsets),
                    arguments.length > 1 && arguments[1] instanceof Duration time
                            ? stamped -> real.commitSync(stamped, time)
                            : real::commitSync);
            return null;
        } else if (name.equals("commitAsync") && offsets != null) {
            arguments[0] = stamps.on(rereading.withoutStale(offsets));
        } else if (name.equals("poll")) {
            betweenPolls();
        } else if (name.equals("unsubscribe")) {
            beforeLeaving();
        }
        return AopUtils.invokeJoinpointUsingReflection(real, method, arguments);
    }

    public void betweenPolls() {
        try {
            rereading.goOn(lanes.get());
            stamps.repeatIfBehind(false);
        } catch (WakeupException | InterruptException forThePoll) {
            throw forThePoll;
        } catch (RuntimeException e) {
            LOG.debug("The next poll tries again: {}", Failures.outline(e));
        }
    }

    public void beforeLeaving() {
        try {
            try {
                stamps.repeatIfBehind(true);
            } catch (WakeupException meantForAPoll) {
                stamps.repeatIfBehind(true);
            }
        } catch (RuntimeException e) {
            LOG.debug("Kafka was not told of the last replays: {}", Failures.outline(e));
        }
    }
}
