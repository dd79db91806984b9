package io.github.kafkadedup.bench.speed;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Who takes part, and the table that each keeps its keys in. */
enum Contender {
    UNPROTECTED("no protection", Peers.Unprotected.class, null),
    HAND_WRITTEN("hand-written inbox", Peers.HandWritten.class, "inbox"),
    CAMEL("Camel JdbcMessageIdRepository", Peers.Camel.class, "CAMEL_MESSAGEPROCESSED"),
    SPRING_INTEGRATION("Spring Integration JdbcMetadataStore", Peers.SpringIntegration.class, "INT_METADATA_STORE"),
    SETNX("Redis SETNX and a unique key", Peers.SetNx.class, null),
    HAND_WRITTEN_BATCH("hand-written inbox, batched", Peers.HandWrittenBatch.class, "inbox"),
    DEFAULT("kafka-dedup, default", Modes.Default.class, "dedup_inbox"),
    GROUP_COMMIT("kafka-dedup, groupCommit", Modes.GroupCommit.class, "dedup_inbox"),
    BATCH("kafka-dedup, batch listener", Modes.Batch.class, "dedup_inbox"),
    EXTERNAL_EFFECTS("kafka-dedup, EXTERNAL", Modes.External.class, "dedup_inbox"),
    EIGHT_LANES("kafka-dedup, parallelism 8", Modes.EightLanes.class, "dedup_inbox"),
    WITH_STEPS("kafka-dedup, two steps", Modes.Steps.class, "dedup_inbox"),
    DBOS("DBOS, two steps and a transactional one", Workflows.RowInAStep.class, null),
    DBOS_BARE_ROW("DBOS, two steps and an unprotected row", Workflows.BareRow.class, null),
    PARALLEL_CALLS("kafka-dedup, EXTERNAL", Modes.ParallelCalls.class, "dedup_inbox"),
    PARALLEL_STEPS("kafka-dedup, STEPS", Modes.ParallelSteps.class, "dedup_inbox"),
    PARALLEL_DBOS("DBOS, in no order", Workflows.SideBySide.class, null),
    BY_BUSINESS_KEY("kafka-dedup", Modes.ByBusinessKey.class, "dedup_inbox"),
    ANY_PAYLOAD("kafka-dedup", Modes.AnyPayload.class, "dedup_inbox"),
    UNCOMPARED("kafka-dedup", Modes.Uncompared.class, "dedup_inbox"),
    HAND_WRITTEN_ANY_PAYLOAD("hand-written inbox", Peers.HandWrittenAnyPayload.class, "inbox"),
    JPA("kafka-dedup", Modes.Jpa.class, "dedup_inbox"),
    HAND_WRITTEN_JPA("hand-written inbox", Peers.HandWrittenJpa.class, "inbox"),
    SENDING("kafka-dedup, default", Modes.Sending.class, "dedup_inbox"),
    GROUP_SENDING("kafka-dedup, groupCommit", Modes.GroupSending.class, "dedup_inbox");

    final String title;
    final Class<?> listener;
    final @Nullable String table;

    Contender(String title, Class<?> listener, @Nullable String table) {
        this.title = title;
        this.listener = listener;
        this.table = table;
    }

    /** Returns those whose only effect is the row. */
    static List<Contender> withOneEffect() {
        return List.of(values()).subList(0, List.of(values()).indexOf(WITH_STEPS));
    }

    boolean isPerRecordPeer() {
        return this == HAND_WRITTEN || this == CAMEL || this == SPRING_INTEGRATION || this == SETNX;
    }

    boolean isOurs() {
        return listener.getEnclosingClass() == Modes.class;
    }
}
