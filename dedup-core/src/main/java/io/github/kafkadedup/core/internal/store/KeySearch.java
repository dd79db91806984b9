package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.StoredCase;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/** The statements that find keys by their text. Labels and message ids have no index, which would slow every record down. */
public record KeySearch(Session session) {
    /** Returns each of the texts that is a case's message id or position, with that case's key. */
    public List<Map.Entry<String, UUID>> ofCases(String scope, Collection<String> texts) {
        // Positions are ASCII, and MySQL refuses to compare them with anything else.
        List<String> positions = texts.stream()
                .filter(text -> Position.parseOrNull(text) != null)
                .toList();
        List<Map.Entry<String, UUID>> found = new ArrayList<>(ofCases(scope, "message_id", texts));
        found.addAll(ofCases(scope, "first_position", positions));
        return found;
    }

    private List<Map.Entry<String, UUID>> ofCases(String scope, String column, Collection<String> texts) {
        String sql = "SELECT %1$s, key_hash FROM dedup_case WHERE scope = ? AND %1$s IN (?)".formatted(column);
        return texts.isEmpty()
                ? List.of()
                : session.query(
                        sql, (row, n) -> Map.entry(row.getString(1), Session.hash(row.getObject(2))), scope, texts);
    }

    /** Returns those of the keys that have a row, a case or a postponed record in the scope. */
    public Set<UUID> known(String scope, Collection<UUID> keys) {
        Set<UUID> known = new HashSet<>();
        for (String table :
                keys.isEmpty() ? List.<String>of() : List.of("dedup_inbox", "dedup_case", "dedup_postponed")) {
            session
                    .queryByKeys(
                            "SELECT scope, key_hash FROM " + table + " WHERE key_hash IN (?)",
                            (row, n) -> Map.entry(row.getString(1), Session.hash(row.getObject(2))),
                            keys)
                    .stream()
                    .filter(row -> row.getKey().equals(scope))
                    .forEach(row -> known.add(row.getValue()));
        }
        return known;
    }

    public List<StoredCase> casesWithWords(String scope, List<String> words, int limit) {
        // Without an order, since a planner would walk the primary key in the hope of early hits.
        return new CaseQueries(session)
                .where(
                        "scope = ?" + labelHas(words) + " LIMIT " + limit,
                        Stream.concat(Stream.of(scope), words.stream()).toArray());
    }

    /** Reads the scope's keys that last changed from one time on and before another. */
    public List<KeyStatus> keysWithWords(String scope, List<String> words, long from, long before, int limit) {
        // MySQL's index has the state in front of the time.
        return new InboxTable(session)
                .statuses(
                        "scope = ? AND state IN ('SUCCEEDED', 'DISCARDED', 'FAILED', 'UNKNOWN', 'PROCESSING') AND changed_ms >= ? AND changed_ms < ?"
                                + labelHas(words) + " LIMIT " + limit,
                        Stream.concat(Stream.<Object>of(scope, from, before), words.stream())
                                .toArray());
    }

    /** Returns the time from which about so many keys have changed before another, or 0 if there are fewer. */
    public long timeOfKeysBack(String scope, long before, int keys) {
        String sql =
                "SELECT changed_ms FROM dedup_inbox WHERE scope = ? AND state = 'SUCCEEDED' AND changed_ms < ? ORDER BY changed_ms DESC LIMIT 1 OFFSET "
                        + keys;
        return session.numbers(sql, scope, before).stream().findFirst().orElse(0L);
    }

    private static String labelHas(List<String> words) {
        return " AND POSITION(LOWER(?) IN LOWER(key_label)) > 0".repeat(words.size());
    }
}
