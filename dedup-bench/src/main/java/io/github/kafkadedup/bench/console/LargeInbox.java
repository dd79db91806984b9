package io.github.kafkadedup.bench.console;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Schema;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.TestDatabase;
import java.util.List;

/** Fills one scope with keys and cases by SQL, as weeks of traffic and a bad night would. */
record LargeInbox(TestDatabase db) {
    static final String SCOPE = "orders";
    static final String KNOWN_KEY = "the-known-key";
    private static final int CHUNK = 500_000;

    void fill(int keys, int cases) {
        Schema.create(requireNonNull(db.jdbc().getDataSource()));
        Operator operator = new Operator(requireNonNull(db.jdbc().getDataSource()));
        operator.createScope(SCOPE, KeySource.MESSAGE_ID, 1);
        operator.importKeys(SCOPE, List.of(List.of(KNOWN_KEY)));
        long now = System.currentTimeMillis();
        for (int from = 0; from < keys; from += CHUNK) {
            System.err.println(keys - from + " keys to go");
            // In the order of the hashes, which is quick to write, and at times that have nothing to do with that
            // order.
            db.jdbc().execute("""
                    INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, changed_ms, attempt, scope, state, key_label, first_position)
                    SELECT %s, n, 1, %s - MOD(n * 7368787, %s) * 60, 1, '%s', 'SUCCEEDED', CONCAT('acme | order-', n), CONCAT('orders/0/', n, '/1767225600000')
                    FROM %s
                    """.formatted(
                            hash("n"), now, keys, SCOPE, numbers(from + 1, Math.min(keys, from + CHUNK))));
        }
        addCases(now, 1, cases, "NULL");
        addCases(now, cases + 1, cases + cases / 5, now + " - n * 100");
        db.jdbc()
                .execute(
                        "INSERT INTO dedup_case_event (case_id, at_ms, actor, action, note) SELECT id, opened_ms, 'dedup', 'parked', error FROM dedup_case");
        db.jdbc().execute(isPostgres() ? "VACUUM ANALYZE" : "ANALYZE TABLE dedup_inbox, dedup_case, dedup_case_event");
        if (isPostgres()) {
            db.jdbc().execute("CHECKPOINT");
        }
    }

    /** Of each ten, one is held, one is recovering, two are conflicts and the rest wait for a person after a failure. */
    private void addCases(long now, int from, int to, String closed) {
        db.jdbc().execute("""
                INSERT INTO dedup_case (scope, first_position, reason, key_hash, key_label, key_source, message_id, fingerprint, fingerprint_method,
                    attempt, error, differences, contested, order_hash, version, asks_left, tries_left, opened_ms, closed_ms, kept, record_value)
                SELECT '%s', CONCAT('parked/0/', n, '/0'), CASE MOD(n, 10) WHEN 9 THEN 'HELD' WHEN 0 THEN 'CONFLICT' WHEN 1 THEN 'CONFLICT' ELSE 'FAILED' END,
                    %s, CONCAT('parked-', n), 'MESSAGE_ID', CONCAT('message-', n), 0, 0,
                    1, CONCAT('com.example.Failure', MOD(n, 7), ': the gateway has refused order ', n), CASE WHEN MOD(n, 10) < 2 THEN 'cents' END,
                    FALSE, %s, 1, 0, CASE WHEN MOD(n, 10) > 7 THEN 1 ELSE 0 END, %s - n * 300, %s, 'ORIGINAL', %s
                FROM %s ORDER BY n
                """.formatted(
                        SCOPE,
                        hash("n"),
                        hash("n - MOD(n, 2)"),
                        now,
                        closed,
                        isPostgres() ? "convert_to(REPEAT('x', 300), 'UTF8')" : "REPEAT('x', 300)",
                        numbers(from, to)));
    }

    private boolean isPostgres() {
        return db.kind() == DatabaseKind.POSTGRESQL;
    }

    private String hash(String number) {
        return (isPostgres() ? "CAST(LPAD(to_hex(%s), 32, '0') AS UUID)" : "UNHEX(LPAD(HEX(%s), 32, '0'))")
                .formatted(number);
    }

    private String numbers(int from, int to) {
        return (isPostgres()
                        ? "generate_series(CAST(%s AS BIGINT), %s) n"
                        : "(SELECT CAST(seq AS SIGNED) AS n FROM seq_%s_to_%s) numbered")
                .formatted(from, to);
    }
}
