package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements on the tenants that must not run in this database. */
public record MoveTable(Session session) {
    /** For so long a look may let a tenant's work begin. */
    public static final Duration LOOK_LASTS = Duration.ofSeconds(3);

    /** Work without a committed claim that takes longer looks again in front of its commit. */
    public static final Duration WORK_LASTS = Duration.ofSeconds(1);

    /** How far a tenant's move has come here. */
    public enum Stage {
        LEAVING,
        LEFT,
        ARRIVING
    }

    public Set<String> among(Collection<String> tenants) {
        return Set.copyOf(session.texts("SELECT tenant FROM dedup_move WHERE tenant IN (?)", tenants));
    }

    /** A locking read, since the work's snapshot may be older than the move. Returns null for a tenant that may run. */
    public @Nullable Stage stage(String tenant) {
        return CollectionUtils.firstElement(session.query(
                "SELECT stage FROM dedup_move WHERE tenant = ? FOR UPDATE",
                (row, n) -> Stage.valueOf(row.getString(1)),
                tenant));
    }

    public void write(String tenant, Stage stage) {
        new Columns().set("stage", stage).put(session, "dedup_move", "tenant", tenant);
    }

    public void delete(String tenant) {
        session.update("DELETE FROM dedup_move WHERE tenant = ?", tenant);
    }
}
