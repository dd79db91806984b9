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
        new Columns()
                .set("scopes", String.join(" ", scopes))
                .setTime("until_ms", time)
                .put(session, "dedup_instance", "id", id);
    }

    /** Counts the instances that take work for the scope. */
    public long serving(String scope) {
        return session.texts("SELECT scopes FROM dedup_instance WHERE until_ms > {now}").stream()
                .filter(scopes -> List.of(scopes.split(" ", -1)).contains(scope))
                .count();
    }

    public void deleteExpired() {
        session.update("DELETE FROM dedup_instance WHERE until_ms < {now}");
    }
}
