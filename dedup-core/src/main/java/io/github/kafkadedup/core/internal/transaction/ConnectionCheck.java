package io.github.kafkadedup.core.internal.transaction;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.jdbc.Database;
import io.github.kafkadedup.core.internal.jdbc.Migration;
import io.github.kafkadedup.core.internal.jdbc.Session;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.store.RunTable;
import io.github.kafkadedup.core.internal.store.Tables;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Makes sure that a connection which a tenant's work has got leads to the database that has its keys. One with that database's own
 * address costs no statement. Any other address has to find, once, a row that was just written there.
 */
final class ConnectionCheck {
    private static final int MOST_REMEMBERED = 1000;

    private final Database database;
    private final Set<Reached> proven = ConcurrentHashMap.newKeySet();

    /** The schema costs a statement, so it is asked for only where the address does not tell two databases apart. */
    private record Reached(
            Database.Address address, @Nullable String schema) {}

    ConnectionCheck(Database database) {
        this.database = database;
    }

    /** Throws {@link TenantAway} if it leads elsewhere. */
    void require(Connection connection) {
        try {
            Reached reached = new Reached(
                    Database.Address.of(connection), database.sharesAddress().get() ? connection.getSchema() : null);
            if (!reached.equals(new Reached(database.address(), null)) && !proven.contains(reached)) {
                prove(Session.ofWork(connection, database), reached);
            }
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }

    private void prove(Session ofWork, Reached reached) {
        RunTable own = new Tables(new Session(null, database)).runs();
        UUID row = UUID.randomUUID();
        own.writeProof(row);
        try {
            // A connection also finds the tables in the other schemas of its server.
            if (new Migration(database).isInOtherInbox(ofWork)
                    || new Tables(ofWork).runs().starts(List.of(row)).isEmpty()) {
                throw elsewhere(null);
            }
        } catch (InboxException e) {
            throw Trouble.lacksTable(e) || Trouble.isRefusal(e) ? elsewhere(e) : e;
        } finally {
            own.delete(List.of(row));
        }
        if (proven.size() == MOST_REMEMBERED) {
            proven.clear();
        }
        proven.add(reached);
    }

    private TenantAway elsewhere(@Nullable Throwable cause) {
        return new TenantAway(
                "Tenants.databaseOf names "
                        + (database.name() == null ? "the main database" : "the database " + database.name())
                        + ", but after Tenants.enter the application's connections reach another. Make the two agree",
                cause);
    }
}
