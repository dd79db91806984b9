package io.github.kafkadedup.core;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.Position;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens the case for a lease that has run out and that no delivery has come back to. */
final class LeaseWatch {
    private static final Logger LOG = LoggerFactory.getLogger(LeaseWatch.class);
    private static final int AT_A_TIME = 10_000;

    private final Engine engine;
    private final ScopeContext scope;

    LeaseWatch(Engine engine) {
        this.engine = engine;
        this.scope = engine.scope();
    }

    boolean round() {
        engine.leases().payDebts(key -> true);
        List<Inbox.Expired> expired =
                scope.database().run(session -> session.inbox().expired(scope.name(), AT_A_TIME));
        // One that cannot be opened holds back the later ones of its own sequence, and no others.
        Map<Object, RuntimeException> stuck = new HashMap<>();
        for (Inbox.Expired lease : expired) {
            Position position = Position.parseOrNull(lease.row().position());
            Object sequence = position == null ? lease.row().hash() : position.sequence();
            try {
                if (!stuck.containsKey(sequence)) {
                    engine.parking().expire(operation(lease), lease.row());
                }
            } catch (LostRace e) {
                LOG.debug("Somebody else has come back to key {}", lease.row().hash());
            } catch (RuntimeException e) {
                stuck.put(sequence, e);
            }
        }
        if (!stuck.isEmpty()) {
            throw stuck.values().iterator().next();
        }
        return expired.size() == AT_A_TIME;
    }

    private Operation operation(Inbox.Expired lease) {
        Row row = lease.row();
        String position = row.position();
        Source source = scope.source();
        Key key = new Key(row.hash(), lease.label(), scope.definition().keySource);
        if (position == null || source == null) {
            return Operation.ofCall(key, row.fingerprint());
        }
        // The owner may have died in a replay, of a record that its source has long dropped.
        StoredCase known =
                scope.database().find(session -> session.caseQueries().at(scope.name(), position));
        Source.Fetched record = known != null && known.view().kept().hasBytes()
                ? new Source.Fetched(Original.NONE, known.order(), known.view().messageId())
                : source.fetch(position);
        return Operation.ofRecord(
                key, row.fingerprint(), position, record.order(), record.messageId(), record::original);
    }
}
