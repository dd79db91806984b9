package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.ScopeInfo;
import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.HistoryEntry;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.content.Text;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements on the table of scopes. */
public record ScopeTable(Session session) {

    /** What a scope remembers between two start-ups. Each is a column. */
    public enum Flag {
        KEY_CHANGE_USED,
        RESETTING
    }

    public List<ScopeInfo> all() {
        return read("ORDER BY scope");
    }

    public ScopeInfo lock(String name) {
        return read("WHERE scope = ? FOR UPDATE", name).get(0);
    }

    private List<ScopeInfo> read(String which, Object... arguments) {
        return session.query(
                "SELECT scope, key_source, key_definition, has_reconciler, compensation_topic, retention, key_parts, effects, has_tenants, database_name FROM dedup_scope "
                        + which,
                (row, n) -> new ScopeInfo(
                        row.getString(1),
                        KeySource.valueOf(row.getString(2)),
                        row.getString(3),
                        row.getInt(7),
                        row.getBoolean(4),
                        row.getString(5),
                        row.getObject(6) == null ? null : Duration.ofMillis(row.getLong(6)),
                        row.getString(8) == null ? null : Effects.valueOf(row.getString(8)),
                        row.getBoolean(9),
                        row.getString(10)),
                arguments);
    }

    /** Returns the names of an application's scopes. Takes null for one without a name. */
    public List<String> of(@Nullable String application) {
        return session.texts(
                "SELECT scope FROM dedup_scope WHERE COALESCE(application, '') = ?",
                application == null ? "" : application);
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
                .set("effects", scope.effects())
                .set("has_tenants", scope.hasTenants())
                .set("database_name", scope.database())
                .set("compensation_topic", scope.compensationTopic());
    }

    /** Gives a scope that belongs to nobody to this application, and returns whose it is. */
    public @Nullable String claim(String scope, @Nullable String application) {
        session.update(
                "UPDATE dedup_scope SET application = ? WHERE scope = ? AND application IS NULL", application, scope);
        String sql = "SELECT application FROM dedup_scope WHERE scope = ? FOR UPDATE";
        return CollectionUtils.firstElement(session.texts(sql, scope));
    }

    /** Records the id that a topic has now, and returns when it was last found to have another, or 0. */
    public long noteTopic(String scope, String topic, String id) {
        String ofTopic = " WHERE scope = ? AND topic = ?";
        String other = "UPDATE dedup_topic SET topic_id = ?, remade_ms = {now}" + ofTopic + " AND topic_id <> ?";
        session.update(other, id, scope, topic, id);
        List<Long> remade = session.numbers("SELECT remade_ms FROM dedup_topic" + ofTopic, scope, topic);
        if (!remade.isEmpty()) {
            return remade.get(0);
        }
        String first = "INSERT INTO dedup_topic (scope, topic, topic_id, remade_ms) VALUES (?, ?, ?, 0)";
        session.update(first, scope, topic, id);
        return 0;
    }

    /** Returns a random number that tells the scope from one of the same name in another database. */
    public long inboxId(String scope) {
        return session.number("SELECT cache_id FROM dedup_scope WHERE scope = ?", scope);
    }

    public void setInboxId(String scope, long id) {
        session.update("UPDATE dedup_scope SET cache_id = ? WHERE scope = ?", id, scope);
    }

    public void update(ScopeInfo scope) {
        columns(scope).update(session, "dedup_scope", "scope = ?", scope.name());
    }

    public void setRetention(String scope, @Nullable Duration retention) {
        Long millis = retention == null ? null : retention.toMillis();
        session.update("UPDATE dedup_scope SET retention = ? WHERE scope = ?", millis, scope);
    }

    /** Says whether the scope's keys may go by their age alone. */
    public void setFixedRetention(String scope, boolean fixed) {
        if (fixed != hasFixedRetention(scope)) {
            session.update(
                    fixed
                            ? "INSERT INTO dedup_fixed_retention (scope) VALUES (?)"
                            : "DELETE FROM dedup_fixed_retention WHERE scope = ?",
                    scope);
        }
    }

    public boolean hasFixedRetention(String scope) {
        return session.number("SELECT COUNT(*) FROM dedup_fixed_retention WHERE scope = ?", scope) > 0;
    }

    /** Takes the scope's turn to purge, if it has come, so that instances do not go through the same rows. */
    public boolean takePurgeTurn(String scope, Duration length) {
        String sql = "UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ? AND purge_due_ms <= {now}";
        return 1 == session.update(sql, length.toMillis(), scope);
    }

    public void nextPurgeIn(String scope, Duration delay) {
        session.update("UPDATE dedup_scope SET purge_due_ms = {now} + ? WHERE scope = ?", delay.toMillis(), scope);
    }

    public boolean has(String scope, Flag flag) {
        return session.one(
                "SELECT " + flag + " FROM dedup_scope WHERE scope = ? FOR UPDATE",
                (row, n) -> row.getBoolean(1),
                scope);
    }

    public Set<String> resetting() {
        return Set.copyOf(session.texts("SELECT scope FROM dedup_scope WHERE resetting"));
    }

    public void set(String scope, Flag flag, boolean value) {
        session.update("UPDATE dedup_scope SET " + flag + " = ? WHERE scope = ?", value, scope);
    }

    public void note(String scope, HistoryEntry history) {
        String sql = "INSERT INTO dedup_scope_event (scope, at_ms, actor, action, note) VALUES (?, {now}, ?, ?, ?)";
        session.update(sql, scope, Text.line(history.actor(), 200), history.action(), Text.line(history.note(), 1000));
    }

    /** Returns the latest first. */
    public List<Case.Event> history(String scope, int limit) {
        String sql =
                "SELECT at_ms, actor, action, note FROM dedup_scope_event WHERE scope = ? ORDER BY id DESC LIMIT ?";
        return session.query(sql, CaseQueries::event, scope, limit);
    }
}
