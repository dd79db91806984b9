package io.github.kafkadedup.core.internal.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.core.KeyStatus;
import io.github.kafkadedup.core.State;
import io.github.kafkadedup.core.internal.jdbc.Columns;
import io.github.kafkadedup.core.internal.jdbc.LostRace;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.Claim;
import io.github.kafkadedup.core.internal.rules.InboxRow;
import io.github.kafkadedup.core.internal.rules.InboxTransition;
import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Position;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** The statements on the inbox. A row's state changes only if it is still as it was read, or still its owner's. */
public record InboxTable(Session session) {
    static final String COLUMNS = """
            key_hash, state, attempt, fingerprint, fingerprint_method, first_position, result,
            CASE WHEN state = 'UNKNOWN' THEN {now} - changed_ms ELSE 0 END AS age,
            CASE WHEN state NOT IN ('PROCESSING', 'UNKNOWN') THEN 0
                 WHEN lease_ms > {now} THEN 1
                 ELSE (SELECT COUNT(*) FROM dedup_lease l
                       WHERE l.key_hash = i.key_hash AND l.attempt = i.attempt AND l.lease_ms > {now}) END AS alive,
            content_type, conflicted, steps_attempt,
            CASE WHEN state = 'FAILED' AND steps_attempt IS NOT NULL
                 THEN (SELECT COUNT(*) FROM dedup_step s WHERE s.key_hash = i.key_hash AND s.state <> 'NO_EFFECT')
                 ELSE 0 END AS steps,
                changed_ms
            """;
    private static final String INSERT = """
            INSERT INTO dedup_inbox (key_hash, fingerprint, fingerprint_method, content_type, key_label, first_position,
                                     record_key_digest, tenant, owner, result, scope, state, lease_ms, steps_attempt, attempt, changed_ms)
            {rows}""";

    /**
     * What a claim writes.
     *
     * @param leaseMillis null unless it comes before its work
     * @param stepped whether its attempt keeps a journal
     */
    public record Terms(
            String scope,
            InboxTransition transition,
            @Nullable Long leaseMillis,
            boolean stepped) {
        public Terms(String scope, InboxTransition transition) {
            this(scope, transition, null, false);
        }

        private byte @Nullable [] result(Claim claim) {
            return transition == InboxTransition.CLAIM_AS_SUCCEEDED ? claim.storedResult() : null;
        }

        private @Nullable Long owner(Claim claim) {
            return leaseMillis != null ? claim.owner() : null;
        }
    }

    /** A row with what its operation is known by, for when no delivery brings that. */
    public record Labelled(
            InboxRow row, String label, @Nullable String tenant) {
        public Operation asCall(KeySource source) {
            return Operation.ofCall(new Key(row.hash(), label, source), row.fingerprint())
                    .ofTenant(tenant);
        }
    }

    public Map<UUID, InboxRow> read(Collection<UUID> hashes) {
        Map<UUID, InboxRow> rows = new HashMap<>();
        session.queryByKeys("SELECT " + COLUMNS + "FROM dedup_inbox i WHERE key_hash IN (?)", InboxTable::row, hashes)
                .forEach(row -> rows.put(row.hash(), row));
        return rows;
    }

    public @Nullable InboxRow read(UUID hash) {
        return read(List.of(hash)).get(hash);
    }

    public List<Labelled> expired(String scope, int limit) {
        return labelled("""
                scope = ? AND state = 'PROCESSING' AND lease_ms < {now}
                AND NOT EXISTS (SELECT 1 FROM dedup_lease l WHERE l.key_hash = i.key_hash AND l.attempt = i.attempt AND l.lease_ms > {now})
                ORDER BY LENGTH(first_position), first_position LIMIT ?
                """, scope, limit);
    }

    public @Nullable Labelled labelled(UUID hash) {
        return CollectionUtils.firstElement(labelled("key_hash = ?", hash));
    }

    List<Labelled> labelled(String condition, Object... arguments) {
        return session.query(
                "SELECT " + COLUMNS + ", key_label, tenant FROM dedup_inbox i WHERE " + condition,
                (row, n) -> new Labelled(row(row, n), row.getString("key_label"), row.getString("tenant")),
                arguments);
    }

    static InboxRow row(ResultSet row, int number) throws SQLException {
        // By number, because this runs for every duplicate and a driver looks names up slowly.
        return new InboxRow(
                Session.hash(row.getObject(1)),
                State.valueOf(row.getString(2)),
                row.getInt(3),
                new Fingerprint(row.getLong(4), row.getInt(5), row.getInt(10)),
                Position.parseOrNull(row.getString(6)),
                row.getBytes(7),
                row.getInt(9) > 0,
                row.getBoolean(11),
                Duration.ofMillis(row.getLong(8)),
                row.getInt(12) == row.getInt(3),
                row.getInt(13) > 0,
                row.getLong(14));
    }

    /** Writes all the claims, or throws {@link LostRace}. Everybody writes in key order, which averts deadlocks. */
    public void claim(List<Claim> claims, Terms terms) {

        List<Claim> fresh = new ArrayList<>(claims.size());
        List<Claim> sorted = new ArrayList<>(claims);
        sorted.sort(Comparator.comparing(Claim::hash));
        for (Claim claim : sorted) {
            if (claim.previous() == null) {
                fresh.add(claim);
            } else {
                reclaim(claim, terms);
            }
        }
        if (!fresh.isEmpty()) {
            insertClaims(fresh, terms);
        }
        // A batch's leases must run out at one moment, so that its cases are opened in its order.
        if (terms.leaseMillis() != null && claims.size() > 1 && fresh.size() < claims.size()) {
            session.update(
                    "UPDATE dedup_inbox SET lease_ms = {now} + ? WHERE key_hash IN (?)",
                    terms.leaseMillis(),
                    claims.stream().map(Claim::hash).toList());
        }
    }

    public void insert(List<Operation> operations, Terms terms) {
        claim(
                operations.stream()
                        .map(operation -> new Claim(0, operation, null))
                        .toList(),
                terms);
    }

    private void insertClaims(List<Claim> claims, Terms terms) {
        State state = terms.transition().from(null);
        Integer stepsAttempt = terms.stepped() ? 1 : null;

        session.insertRows(
                INSERT,
                "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?, ?, 1, {now}",
                claims.stream().map(claim -> {
                    Operation o = claim.operation();
                    return new @Nullable Object[] {
                        o.hash(),
                        o.fingerprint().digest(),
                        o.fingerprint().method(),
                        type(o),
                        o.key().label(),
                        text(o.position()),
                        o.recordKeyDigest().get(),
                        o.tenant(),
                        terms.owner(claim),
                        terms.result(claim),
                        terms.scope(),
                        state,
                        terms.leaseMillis(),
                        stepsAttempt
                    };
                }));
    }

    private static @Nullable String text(@Nullable Position position) {
        return Objects.toString(position, null);
    }

    private static @Nullable Integer type(Operation operation) {
        int type = operation.fingerprint().type();
        return type == 0 ? null : type;
    }

    private void reclaim(Claim claim, Terms terms) {
        Operation operation = claim.operation();
        Columns columns = new Columns()
                .set("state", terms.transition().from(State.FAILED))
                .set("attempt", claim.attempt())
                .set("owner", terms.owner(claim))
                .set("result", terms.result(claim))
                .setTime("lease_ms", terms.leaseMillis() == null ? null : Duration.ofMillis(terms.leaseMillis()))
                .setTime("changed_ms", Duration.ZERO)
                .set("error", null)
                .set("fingerprint", operation.fingerprint().digest())
                .set("fingerprint_method", operation.fingerprint().method())
                .set("content_type", type(operation))
                .set("record_key_digest", operation.recordKeyDigest().get())
                .set("tenant", operation.tenant())
                .set("first_position", text(operation.position()));
        if (terms.stepped()) {
            columns.set("steps_attempt", claim.attempt());
        }
        String unchanged = "key_hash = ? AND state = 'FAILED' AND attempt = ?";
        LostRace.unless(1 == columns.update(session, "dedup_inbox", unchanged, claim.hash(), claim.attempt() - 1));
    }

    /** Gives back claims of the running transaction whose work has not begun. */
    public void unclaim(List<Claim> claims) {
        List<UUID> fresh = new ArrayList<>();
        for (Claim claim : claims) {
            if (claim.previous() == null) {
                fresh.add(claim.hash());
            } else {
                new Columns()
                        .set("attempt", claim.attempt() - 1)
                        .set("state", InboxTransition.FAIL.from(State.PROCESSING))
                        .set("owner", null)
                        .set("lease_ms", null)
                        .update(session, "dedup_inbox", "key_hash = ?", claim.hash());
            }
        }
        session.deleteByKey("dedup_inbox", "key_hash", fresh);
    }

    /** Records the success of claims that have one owner and one result, and returns how many were still that owner's. */
    public int succeed(List<Claim> claims) {
        return session.updateByKey(
                "dedup_inbox",
                "key_hash",
                claims.stream().map(Claim::hash).toList(),
                "state = ?, result = ?, lease_ms = NULL, owner = NULL, changed_ms = GREATEST(changed_ms + 1, {now})",
                " AND state = 'PROCESSING' AND owner = ?",
                InboxTransition.SUCCEED.from(State.PROCESSING),
                claims.get(0).storedResult(),
                claims.get(0).owner());
    }

    /** Moves a row on from the given state and attempt. The clock always advances, so no driver counts it as unchanged. */
    public boolean move(
            UUID hash,
            int attempt,
            State from,
            InboxTransition transition,
            byte @Nullable [] result,
            @Nullable String error) {
        return 1 == session.update("""
                UPDATE dedup_inbox
                SET state = ?, result = ?, error = ?, lease_ms = NULL, owner = NULL,
                    changed_ms = GREATEST(changed_ms + 1, {now})
                WHERE key_hash = ? AND attempt = ? AND state = ?
                """, transition.from(from), result, error, hash, attempt, from);
    }

    public void move(InboxRow row, InboxTransition transition, @Nullable String error) {
        LostRace.unless(move(row.hash(), row.attempt(), row.state(), transition, null, error));
    }

    public void noteConflict(UUID hash) {
        session.update("UPDATE dedup_inbox SET conflicted = ? WHERE key_hash = ?", true, hash);
    }

    public boolean isOwnedBy(Claim claim) {
        return 1
                == session.number(
                        "SELECT COUNT(*) FROM dedup_inbox WHERE key_hash = ? AND owner = ?",
                        claim.hash(),
                        claim.owner());
    }

    /** Ends a committed claim that is known to have had no effect, if it is still this owner's. */
    public boolean withdraw(Claim claim, String error) {
        String sql = """
                UPDATE dedup_inbox SET state = ?, error = ?, lease_ms = NULL, owner = NULL, changed_ms = {now}
                WHERE key_hash = ? AND attempt = ? AND state = 'PROCESSING' AND owner = ?
                """;
        State failed = InboxTransition.FAIL.from(State.PROCESSING);
        return 1 == session.update(sql, failed, error, claim.hash(), claim.attempt(), claim.owner());
    }

    public Optional<KeyStatus> status(UUID hash) {
        return statuses(List.of(hash)).stream().findFirst();
    }

    public List<KeyStatus> statuses(Collection<UUID> hashes) {
        return statuses("key_hash IN (?)", hashes);
    }

    List<KeyStatus> statuses(String condition, Object... arguments) {
        return session.query(
                "SELECT scope, key_hash, key_label, state, attempt, first_position, changed_ms, result, error"
                        + " FROM dedup_inbox WHERE " + condition,
                (row, n) -> new KeyStatus(
                        row.getString("scope"),
                        Session.hash(row.getObject("key_hash")),
                        row.getString("key_label"),
                        State.valueOf(row.getString("state")),
                        row.getInt("attempt"),
                        row.getString("first_position"),
                        Instant.ofEpochMilli(row.getLong("changed_ms")),
                        row.getBytes("result") == null ? null : new String(row.getBytes("result"), UTF_8),
                        row.getString("error")),
                arguments);
    }
}
