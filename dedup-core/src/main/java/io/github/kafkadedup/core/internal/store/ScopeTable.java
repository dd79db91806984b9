package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements on the table of scopes. */
public record ScopeTable(Session session) {

    public List<ScopeInfo> all() {
        return session.query(
                """
                SELECT scope, key_source, key_definition, has_reconciler, compensation_topic, retention, key_parts
                FROM dedup_scope ORDER BY scope
                """,
                (row, n) -> new ScopeInfo(
                        row.getString(1),
                        KeySource.valueOf(row.getString(2)),
                        row.getString(3),
                        row.getInt(7),
                        row.getBoolean(4),
                        row.getString(5),
                        row.getObject(6) == null ? null : Duration.ofMillis(row.getLong(6))));
    }

    public Optional<ScopeInfo> find(String name) {
        return all().stream().filter(scope -> scope.name().equals(name)).findFirst();
    }

    public void insert(ScopeInfo scope) {
        columns(scope)
                .set("cache_id", ThreadLocalRandom.current().nextLong())
                .set("purge_due_ms", 0)
                .insert(session, "dedup_scope");
    }

    private static Columns columns(ScopeInfo scope) {
        return new Columns()
                .set("scope", scope.name())
                .set("key_source", scope.keySource())
                .set("key_definition", scope.keyDefinition())
                .set("key_parts", scope.keyParts())
                .set("has_reconciler", scope.hasReconciler())
                .set("compensation_topic", scope.compensationTopic());
    }

    /** Gives a scope that belongs to nobody to this application, and returns whose it is. */
    public @Nullable String claim(String scope, @Nullable String application) {
        session.update(
                "UPDATE dedup_scope SET application = ? WHERE scope = ? AND application IS NULL", application, scope);
        String sql = "SELECT application FROM dedup_scope WHERE scope = ? FOR UPDATE";
        return CollectionUtils.firstElement(session.query(sql, (row, n) -> row.getString(1), scope));
    }

    /** Records the id that a topic has now, and returns when it was last found to have another, or 0. */
    public long noteTopic(String scope, String topic, String id) {
        String ofTopic = " WHERE scope = ? AND topic = ?";
        String other = "UPDATE dedup_topic SET topic_id = ?, remade_ms = {now}" + ofTopic + " AND topic_id <> ?";
        session.update(other, id, scope, topic, id);
        List<Long> remade =
                session.query("SELECT remade_ms FROM dedup_topic" + ofTopic, (row, n) -> row.getLong(1), scope, topic);
        if (!remade.isEmpty()) {
            return remade.get(0);
        }
        String first = "INSERT INTO dedup_topic (scope, topic, topic_id, remade_ms) VALUES (?, ?, ?, 0)";
        session.update(first, scope, topic, id);
        return 0;
    }

    public long cacheId(String scope) {
        return session.number("SELECT cache_id FROM dedup_scope WHERE scope = ?", scope);
    }

    public void update(ScopeInfo scope) {
        columns(scope).update(session, "dedup_scope", "scope = ?", scope.name());
    }

    public void setRetention(String scope, @Nullable Duration retention) {
        Long millis = retention == null ? null : retention.toMillis();
        session.update("UPDATE dedup_scope SET retention = ? WHERE scope = ?", millis, scope);
    }

    /** Takes the scope's turn to purge, if it has come, so that instances do not go through the same rows. */
    public boolean takePurgeTurn(String scope, Duration length) {
        String sql = "UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ? AND purge_due_ms <= {now}";
        return 1 == session.update(sql, length.toMillis(), scope);
    }

    public void nextPurgeIn(String scope, Duration delay) {
        session.update("UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ?", delay.toMillis(), scope);
    }
}
