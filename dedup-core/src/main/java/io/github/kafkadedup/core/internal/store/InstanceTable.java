package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.Collection;
import java.util.List;

/** The statements on the instances that are running. */
public record InstanceTable(Session session) {
    /** Says that the instance takes work for these scopes, for so long unless it says so again. */
    public void write(long id, Collection<String> scopes, Duration time) {
        Columns columns = new Columns().set("scopes", String.join(" ", scopes)).setTime("until_ms", time);
        if (columns.update(session, "dedup_instance", "id = ?", id) == 0) {
            columns.set("id", id).insert(session, "dedup_instance");
        }
    }

    /** Counts the instances that take work for the scope. */
    public long serving(String scope) {
        return session
                .query("SELECT scopes FROM dedup_instance WHERE until_ms > {now}", (row, n) -> row.getString(1))
                .stream()
                .filter(scopes -> List.of(scopes.split(" ", -1)).contains(scope))
                .count();
    }

    public void deleteExpired() {
        session.update("DELETE FROM dedup_instance WHERE until_ms < {now}");
    }
}
