package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import java.time.Duration;
import java.util.stream.Stream;

/** The statements that follow a jump back of the database's clock, after which all that waits would wait that much longer. */
public record Deadlines(Session session) {
    /** Only what is too far ahead changes, so any number of instances may do this. */
    public void pullBack(String scope, Duration lease) {
        long millis = lease.toMillis();
        Stream.of("due_ms", "publish_ms").forEach(time -> limit("dedup_case", time, 0, "scope = ?", scope));
        limit("dedup_inbox", "lease_ms", millis, "scope = ? AND state = 'PROCESSING'", scope);
        limit("dedup_inbox", "changed_ms", 0, "scope = ? AND state = 'UNKNOWN'", scope);
        limit("dedup_hooks", "lease_ms", millis, "scope = ?", scope);
        limit("dedup_scope", "purge_due_ms", 0, "scope = ?", scope);
        limit("dedup_outbox", "stored_ms", 0, "scope = ?", scope);
        session.update("""
                DELETE FROM dedup_lease WHERE lease_ms > {now} + ? AND key_hash IN
                (SELECT key_hash FROM dedup_inbox WHERE scope = ? AND state IN ('PROCESSING', 'UNKNOWN'))""", millis, scope);
    }

    /** Takes the longest that a relay holds an order. */
    public void pullBackRelays(Duration lease) {
        session.update(
                "UPDATE dedup_sending SET lease_ms = {now} + ? WHERE lease_ms > {now} + ?",
                lease.toMillis(),
                lease.toMillis());
        session.update("UPDATE dedup_relay SET due_ms = {now} WHERE due_ms > {now}");
        session.update("UPDATE dedup_refusal SET retry_ms = {now} WHERE retry_ms > {now}");
    }

    private void limit(String table, String time, long millis, String condition, String scope) {
        session.update(
                "UPDATE %1$s SET %2$s = {now} + ? WHERE %3$s AND %2$s > {now} + ?".formatted(table, time, condition),
                millis,
                scope,
                millis);
    }
}
