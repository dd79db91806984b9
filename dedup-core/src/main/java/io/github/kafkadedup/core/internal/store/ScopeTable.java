package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.key.KeySource;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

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
        session.update(
                """
                INSERT INTO dedup_scope (scope, key_source, key_definition, key_parts, has_reconciler, cache_id, purge_due_ms)
                VALUES (?, ?, ?, ?, ?, ?, 0)
                """,
                scope.name(),
                scope.keySource(),
                scope.keyDefinition(),
                scope.keyParts(),
                scope.hasReconciler(),
                ThreadLocalRandom.current().nextLong());
    }

    /** Gives a scope that belongs to nobody to this application, and returns whose it is. */
    public @Nullable String claim(String scope, @Nullable String application) {
        session.update(
                "UPDATE dedup_scope SET application = ? WHERE scope = ? AND application IS NULL", application, scope);
        return session.query(
                        "SELECT application FROM dedup_scope WHERE scope = ? FOR UPDATE",
                        (row, n) -> Optional.ofNullable(row.getString(1)),
                        scope)
                .get(0)
                .orElse(null);
    }

    /** Records the id that a topic has now, and returns when it was last found to have another, or 0. */
    public long noteTopic(String scope, String topic, String id) {
        session.update(
                "UPDATE dedup_topic SET topic_id = ?, remade_ms = {now} WHERE scope = ? AND topic = ? AND topic_id <> ?",
                id,
                scope,
                topic,
                id);
        List<Long> remade = session.query(
                "SELECT remade_ms FROM dedup_topic WHERE scope = ? AND topic = ?",
                (row, n) -> row.getLong(1),
                scope,
                topic);
        if (remade.isEmpty()) {
            session.update(
                    "INSERT INTO dedup_topic (scope, topic, topic_id, remade_ms) VALUES (?, ?, ?, 0)",
                    scope,
                    topic,
                    id);
        }
        return remade.isEmpty() ? 0 : remade.get(0);
    }

    public long cacheId(String scope) {
        return session.number("SELECT cache_id FROM dedup_scope WHERE scope = ?", scope);
    }

    public void update(ScopeInfo scope) {
        session.update(
                """
                UPDATE dedup_scope
                SET key_source = ?, key_definition = ?, key_parts = ?, has_reconciler = ?, compensation_topic = ?
                WHERE scope = ?
                """,
                scope.keySource(),
                scope.keyDefinition(),
                scope.keyParts(),
                scope.hasReconciler(),
                scope.compensationTopic(),
                scope.name());
    }

    public void setRetention(String scope, @Nullable Duration retention) {
        session.update(
                "UPDATE dedup_scope SET retention = ? WHERE scope = ?",
                retention == null ? null : retention.toMillis(),
                scope);
    }

    /** Takes the scope's turn to purge, if it has come, so that instances do not go through the same rows. */
    public boolean takePurgeTurn(String scope, Duration length) {
        return 1
                == session.update(
                        "UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ? AND purge_due_ms <= {now}",
                        length.toMillis(),
                        scope);
    }

    public void nextPurgeIn(String scope, Duration delay) {
        session.update("UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ?", delay.toMillis(), scope);
    }
}
