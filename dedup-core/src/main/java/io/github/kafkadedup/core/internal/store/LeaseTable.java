package io.github.kafkadedup.core.internal.store;

import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.rules.Claim;
import java.time.Duration;
import java.util.List;

/** The statements on the signs of life that keep a committed claim from running out. */
public record LeaseTable(Session session) {
    public int addSignsOfLife(List<Claim> claims, Duration lease) {
        long until = session.number("SELECT {now}") + lease.toMillis();
        int written = 0;
        for (List<Claim> some : Session.inParts(claims, any -> 1, Session.LONGEST_LIST)) {
            written += session.insertRows(
                    "INSERT INTO dedup_lease (key_hash, attempt, lease_ms) {rows}",
                    "?, ?, ?",
                    some.stream().map(claim -> new Object[] {claim.hash(), claim.attempt(), until}));
        }
        return written;
    }

    public void forgetSignsOfLife(Claim claim) {
        session.update("DELETE FROM dedup_lease WHERE key_hash = ? AND attempt = ?", claim.hash(), claim.attempt());
    }

    public int deleteExpired() {
        return session.update("DELETE FROM dedup_lease WHERE lease_ms < {now}");
    }
}
