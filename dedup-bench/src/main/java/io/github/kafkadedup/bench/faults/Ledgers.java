package io.github.kafkadedup.bench.faults;

import io.github.kafkadedup.test.TestDatabase;
import java.util.ArrayList;
import java.util.List;
import org.springframework.jdbc.core.RowCallbackHandler;
import org.springframework.jdbc.core.RowMapper;

/**
 * The databases of a campaign, the main one first. With tenants there are three, of which the last two share a second server. Each
 * customer is a tenant.
 */
record Ledgers(List<TestDatabase> all) {
    private static final int PAGE = 50_000;

    /** Returns the number of a tenant's database, among so many. */
    static int placeOf(String tenant, int databases) {
        return Math.floorMod(tenant.hashCode(), databases);
    }

    TestDatabase main() {
        return all.get(0);
    }

    long sum(String sql) {
        return all.stream().mapToLong(db -> db.number(sql)).sum();
    }

    <T> List<T> query(String sql, RowMapper<T> row) {
        return all.stream().flatMap(db -> db.jdbc().query(sql, row).stream()).toList();
    }

    /** Returns a table's messages in each database, in the order of their booking. */
    List<List<Integer>> rows(String table) {
        return all.stream().map(db -> rows(db, table)).toList();
    }

    private static List<Integer> rows(TestDatabase db, String table) {
        List<Integer> ids = new ArrayList<>();
        long last = db.number("SELECT MAX(seq) FROM " + table);
        for (long from = 0; from < last; from += PAGE) {
            db.jdbc()
                    .query(
                            "SELECT id FROM " + table + " WHERE seq > ? AND seq <= ? ORDER BY seq",
                            (RowCallbackHandler) row -> ids.add(row.getInt(1)),
                            from,
                            from + PAGE);
        }
        return ids;
    }
}
