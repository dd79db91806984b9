package io.github.kafkadedup.core.internal.parking;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.local.ScopeSettings;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.internal.store.CaseQueries;
import io.github.kafkadedup.core.internal.store.Store;
import io.github.kafkadedup.core.internal.store.Tables;
import io.github.kafkadedup.core.key.Difference;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.operator.Conflict;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.RecordSource;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Finds out whether a delivery is a copy where the fingerprints cannot say, from what the producer sent. */
public final class ContentComparison {
    /** As JSON it must still fit into one packet of MariaDB's. */
    private static final int LARGEST_KEPT = 4 << 20;

    private final ScopeSettings scope;
    private final Store store;
    private final Map<String, Topic> topics = new ConcurrentHashMap<>();

    private record Topic(String id, long remadeAt) {}

    public ContentComparison(ScopeSettings scope, Store store) {
        this.store = store;
        this.scope = scope;
    }

    /** When in doubt it says no, since a conflict is seen and a skip is not. */
    public boolean isSame(Operation operation, InboxRow row) {
        Fingerprint first = row.fingerprint();
        Fingerprint own = operation.fingerprint();
        // Rows of version 1 have no type, so there the digest has to do when the first record is gone.
        boolean sameByDigest = first.hasSameDigest(own) && !first.hasOtherType(own);
        RecordSource source = scope.source();
        Position here = operation.position();
        Position there = row.position();
        if (source == null || here == null || there == null) {
            return sameByDigest;
        }
        if (row.isAt(operation.position()) && operation.isReplay()) {
            return true;
        }
        if (isFromBeforeRemaking(row, there)) {
            return sameByDigest;
        }
        if (here.inTopic().equals(there.inTopic())) {
            return true;
        }
        Original earlier = bytesAt(source, there);
        if (!earlier.kept().hasBytes()) {
            return sameByDigest || (source.comparer().isAcrossTopics() && wouldMatchOn(there.topic(), operation, row));
        }
        Original later = asSent(operation, source, here);
        // Unless a deploy explains the difference, a deserializer may have taken it from any header.
        boolean everyHeader = first.hasOtherType(own) || first.contradicts(own);
        return later.kept().hasBytes()
                && source.comparer()
                        .haveSameContent(
                                new RecordSource.Sent(there.topic(), earlier),
                                new RecordSource.Sent(here.topic(), later),
                                operation.key().source(),
                                everyHeader);
    }

    /** A retry topic has the record as Spring wrote it again, so the topic that it came from is asked first. */
    private static Original asSent(Operation operation, RecordSource source, Position here) {
        Original sent = operation.isReplay() ? Original.NONE : SourceAway.asking(() -> source.read(here));
        return sent.kept().hasBytes() ? sent : SourceAway.asking(operation.original());
    }

    /** A mirror's cluster does not have the first record, so the digests have to show that only the topic differs. */
    private static boolean wouldMatchOn(String topic, Operation record, InboxRow row) {
        Function<String, Fingerprint> onTopic = record.traits().onTopic();
        return onTopic != null && onTopic.apply(topic).matches(row.fingerprint());
    }

    public Conflict explain(InboxRow row, Operation record) {
        Position here = record.recordPosition();
        Conflict found = explain(
                row,
                null,
                new RecordSource.Sent(here.topic(), asSent(record, scope.recordSource(), here)),
                record.key().source());
        Position there = row.position();
        return !found.first().kept().hasBytes()
                        && there != null
                        && !there.topic().equals(here.topic())
                        && wouldMatchOn(there.topic(), record, row)
                ? new Conflict(
                        text(row),
                        Original.NONE,
                        List.of(new Difference(Difference.TOPIC, there.topic(), here.topic(), null)))
                : found;
    }

    /** Sets a record beside the one that its key's row is of, which an earlier comparison may have kept. */
    public Conflict explain(InboxRow row, @Nullable Conflict earlier, RecordSource.Sent record, KeySource keySource) {
        RecordSource source = scope.recordSource();
        Position there = row.position();
        // Reading it again would bring erased text back into the database.
        if (there == null || store.tables().erased().isErased(row.hash())) {
            return new Conflict(text(row), Original.NONE, List.of());
        }
        Original first = earlier != null
                        && row.isAt(Position.parseOrNull(earlier.firstPosition()))
                        && earlier.first().kept().hasBytes()
                ? earlier.first()
                : isFromBeforeRemaking(row, there) ? Original.NONE : bytesAt(source, there);
        if (earlier != null && earlier.differsOnlyInTopic() && !first.kept().hasBytes()) {
            return earlier;
        }
        List<Difference> differences =
                first.kept().hasBytes() && record.bytes().kept().hasBytes()
                        ? source.comparer().differences(new RecordSource.Sent(there.topic(), first), record, keySource)
                        : List.of();
        boolean fits = first.value() == null || first.value().length <= LARGEST_KEPT;
        return new Conflict(text(row), fits ? first : Original.NONE, differences);
    }

    /** Stores it in a statement of its own, so that two large records need not fit into one. */
    public void store(Conflict conflict, Position position, InboxRow row) {
        Tables tables = store.tables().waitingAtMost(2);
        tables.cases()
                .explain(
                        scope.name(),
                        position,
                        conflict,
                        scope.recordSource().comparer().comparison());
        if (tables.erased().isErased(row.hash())) {
            tables.erased().eraseFirstRecords(List.of(row.hash()));
        }
    }

    private Original bytesAt(RecordSource source, Position position) {
        Original read = SourceAway.asking(() -> source.read(position));
        CaseQueries cases = store.tables().caseQueries();
        StoredCase stored = read.kept().hasBytes() ? null : cases.at(scope.name(), position);
        return stored == null ? read : cases.original(stored.id());
    }

    private boolean isFromBeforeRemaking(InboxRow row, Position position) {
        long remade = remadeAt(position);
        return remade > 0
                && store.tables().inbox().status(row.hash()).stream()
                        .anyMatch(status -> status.changed().toEpochMilli() < remade);
    }

    /** Returns the operation at a position that no record of its topic's earlier life has. */
    public Operation apart(Operation operation) {
        Position position = operation.recordPosition();
        return operation.with(operation.key(), position.inTopicRemadeAt(remadeAt(position)));
    }

    /** Tells whether the case at the record's position is that of a record from before the topic was made anew. */
    public boolean isAnotherRecord(Operation operation, StoredCase stored) {
        Position position = operation.position();
        Fingerprint own = operation.fingerprint();
        boolean known = !own.isNone()
                && own.digest() == stored.fingerprint().digest()
                && operation.hash().equals(stored.view().key().hash());
        if (known || position == null || stored.view().opened().toEpochMilli() >= remadeAt(position)) {
            return false;
        }
        Original kept = store.tables().caseQueries().original(stored.id());
        Original sent = SourceAway.asking(operation.original());
        return !kept.kept().hasBytes()
                || !Arrays.equals(kept.key(), sent.key())
                || !Arrays.equals(kept.value(), sent.value());
    }

    private static @Nullable String text(InboxRow row) {
        return Objects.toString(row.position(), null);
    }

    /** Returns when the position's topic was last found to have been made anew, by the database's clock, or 0. */
    public long remadeAt(Position position) {
        String id = SourceAway.asking(() -> scope.recordSource().topicId(position));
        Topic known = topics.get(position.topic());
        if (id == null) {
            return 0;
        }
        if (known == null || !known.id().equals(id)) {
            known = new Topic(
                    id, Store.retrying(() -> store.tables().scopes().noteTopic(scope.name(), position.topic(), id)));
            topics.put(position.topic(), known);
        }
        return known.remadeAt();
    }
}
