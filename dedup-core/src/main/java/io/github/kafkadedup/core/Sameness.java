package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.key.Fingerprint;
import io.github.kafkadedup.core.key.Position;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Finds out whether a delivery is a copy where the fingerprints cannot say, from what the producer sent. */
final class Sameness {
    private final ScopeContext scope;
    private final Map<String, Topic> topics = new ConcurrentHashMap<>();

    private record Topic(String id, long remadeAt) {}

    Sameness(ScopeContext scope) {
        this.scope = scope;
    }

    /** When in doubt it says no, since a conflict is seen and a skip is not. */
    boolean isSame(Operation operation, Row row) {
        Fingerprint first = row.fingerprint();
        Fingerprint own = operation.fingerprint();
        // Rows of version 1 have no type, so there the digest has to do when the first record is gone.
        boolean sameByDigest = first.hasSameDigest(own) && !first.hasOtherType(own);
        Source source = scope.source();
        Position here = Position.parseOrNull(operation.position());
        Position there = Position.parseOrNull(row.position());
        if (source == null || here == null || there == null) {
            return sameByDigest;
        }
        if (row.isAt(operation.position()) && operation.replayOf() != null) {
            return true;
        }
        if (isFromBeforeRemaking(row, there)) {
            return sameByDigest;
        }
        if (here.equals(there)) {
            return true;
        }
        Original earlier = bytesAt(source, there);
        if (!earlier.kept().hasBytes()) {
            return sameByDigest;
        }
        // A retry topic has the record as Spring wrote it again, so the topic that it came from is asked first.
        Original sent = operation.replayOf() != null ? Original.NONE : SourceAway.asking(() -> source.read(here));
        Original later = sent.kept().hasBytes() ? sent : SourceAway.asking(operation.original());
        // Unless a deploy explains the difference, a deserializer may have taken it from any header.
        boolean everyHeader = first.hasOtherType(own) || first.contradicts(own);
        return later.kept().hasBytes()
                && source.haveSameContent(
                        new Source.Sent(there.topic(), earlier),
                        new Source.Sent(here.topic(), later),
                        operation.key().source(),
                        everyHeader);
    }

    private Original bytesAt(Source source, Position position) {
        Original read = SourceAway.asking(() -> source.read(position));
        return read.kept().hasBytes()
                ? read
                : scope.database().run(session -> {
                    StoredCase stored = session.caseQueries().at(scope.name(), position.toString());
                    return stored == null
                            ? Original.NONE
                            : session.caseQueries().original(stored.id());
                });
    }

    private boolean isFromBeforeRemaking(Row row, Position position) {
        long remade = remadeAt(position);
        return remade > 0
                && scope.database().run(session -> session.inbox().statuses(List.of(row.hash()))).stream()
                        .anyMatch(status -> status.changed().toEpochMilli() < remade);
    }

    /** Returns the operation at a position that no record of its topic's earlier life has. */
    Operation apart(Operation operation) {
        Position position = Position.parse(requireNonNull(operation.position()));
        return operation.with(operation.key(), position.inTopicRemadeAt(remadeAt(position)));
    }

    /** Tells whether the case at the record's position is that of a record from before the topic was made anew. */
    boolean isAnotherRecord(Operation operation, StoredCase stored) {
        Position position = Position.parseOrNull(operation.position());
        Fingerprint own = operation.fingerprint();
        boolean known = !own.isNone()
                && own.digest() == stored.fingerprint().digest()
                && operation.hash().equals(stored.view().key().hash());
        if (known || position == null || stored.view().opened().toEpochMilli() >= remadeAt(position)) {
            return false;
        }
        Original kept = scope.database().run(session -> session.caseQueries().original(stored.id()));
        Original sent = SourceAway.asking(operation.original());
        return !kept.kept().hasBytes()
                || !Arrays.equals(kept.key(), sent.key())
                || !Arrays.equals(kept.value(), sent.value());
    }

    /** Returns when the position's topic was last found to have been made anew, by the database's clock, or 0. */
    long remadeAt(Position position) {
        String id = SourceAway.asking(() -> requireNonNull(scope.source()).topicId(position));
        Topic known = topics.get(position.topic());
        if (id == null) {
            return 0;
        }
        if (known == null || !known.id().equals(id)) {
            known = new Topic(
                    id,
                    Database.retrying(() -> scope.database()
                            .run(session -> session.scopes().noteTopic(scope.name(), position.topic(), id))));
            topics.put(position.topic(), known);
        }
        return known.remadeAt();
    }
}
