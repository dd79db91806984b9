package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.cluster.ClientSettings;
import io.github.kafkadedup.kafka.internal.spring.container.BatchAdapters;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import java.util.function.BiConsumer;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.util.Assert;

/** Refuses the container settings under which an offset, an ack or a send could get ahead of the database. */
final class ContainerChecks {
    private ContainerChecks() {}

    static void check(SpringContainer container, Deduplicated annotation, boolean classLevel) {
        requireNoAutoCommit(container.client());
        Assert.state(
                !container.properties().isAsyncAcks(),
                "with asyncAcks a deferred record could not keep its place. Turn it off");
        PlatformTransactionManager manager = container.transactionManager();
        Assert.state(
                manager == null || manager instanceof KafkaTransactionManager,
                "its container opens a database transaction, which would commit after the inbox has been told. Remove"
                        + " the container's transaction manager: @Deduplicated opens that transaction itself");
        if (container.takesBatches()) {
            Assert.state(
                    annotation.effects() != Effects.STEPS,
                    "a step belongs to one record, so STEPS does not go with a batch listener. Use a record listener");
            Assert.state(
                    manager == null,
                    "a batch can commit in part in the database, but its Kafka transaction only as a whole, which would"
                            + " lose or double its sends. Use a record listener, or an outbox and no Kafka transactions");
            Assert.state(
                    !container
                            .internals()
                            .hasBatchToRecordAdapter(BatchAdapters.of(container).converter()),
                    "a BatchToRecordAdapter swallows failures. Use a record listener with groupCommit instead");
        }
        BiConsumer<String, Boolean> refuse = (what, present) -> Assert.state(
                !present || !annotation.groupCommit(), "groupCommit does not go with " + what + ". Remove it");
        refuse.accept("EXTERNAL effects, which cannot be run again", annotation.effects() == Effects.EXTERNAL);
        refuse.accept("STEPS, which commit one by one", annotation.effects() == Effects.STEPS);
        refuse.accept("a batch listener, which commits once already", container.takesBatches());
        refuse.accept("a class-level listener", classLevel);
        refuse.accept("Kafka transactions, which are one for each record", manager != null);
        refuse.accept("retry topics", container.hasRetryTopics());
        refuse.accept(
                "a RecordInterceptor, which would see a record after it has run",
                container.recordInterceptor() != null);
        refuse.accept(
                "headers that the container adds record by record",
                container.properties().isDeliveryAttemptHeader()
                        || container.get().getListenerInfo() != null);
    }

    static void checkParallel(SpringContainer container, Deduplicated annotation, boolean onlyScope) {
        BiConsumer<String, Boolean> refuse = (what, present) ->
                Assert.state(!present, "parallelism does not go with " + what + ". Remove one of the two");
        refuse.accept("a batch listener, whose records commit together", container.takesBatches());
        refuse.accept("groupCommit, whose records commit together", annotation.groupCommit());
        refuse.accept(
                "Kafka transactions, which commit offsets record by record", container.transactionManager() != null);
        refuse.accept("retry topics, which reorder records", container.hasRetryTopics());
        Assert.state(
                onlyScope,
                "with parallelism, a record's scope must be known before its method is. Put one @Deduplicated on the class");
    }

    static void requireNoAutoCommit(ClientSettings client) {
        Assert.state(
                !client.commitsByItself(false),
                "with enable.auto.commit the client commits offsets of records that are not handled. Remove the setting");
    }
}
