package io.github.kafkadedup.core.internal.jdbc;

import io.github.kafkadedup.core.InboxException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.support.JdbcUtils;

/**
 * The connection for claims, the starts and ends of steps, and signs of life. Work that holds a connection may wait for those, so
 * several pieces of work could take the whole pool and then wait for each other. While more than one delivery is under way,
 * this connection therefore stays out of the pool. One thread at a time may {@link #use} it.
 */
@SuppressWarnings("ReferenceEquality")
public final class ReservedConnection {

    private final Database database;
    private volatile boolean wanted;
    private int deliveries;
    private @Nullable Connection kept;
    private @Nullable Connection inUse;

    public ReservedConnection(Database database) {
        this.database = database;
    }

    /** Called for the first scope with leases. From then on the deliveries of all scopes count, since any can empty the pool. */
    public void reserve() {
        wanted = true;
    }

    /** Counts a delivery, and returns what ends that. Throws while the database is away. */
    public Runnable enter() {
        if (!wanted) {
            return () -> {};
        }
        boolean lacking;
        synchronized (this) {
            lacking = ++deliveries > 1 && kept == null;
        }
        try {
            if (lacking) {
                renew();
            }
            return this::leave;
        } catch (RuntimeException e) {
            leave();
            throw e;
        }
    }

    private void leave() {
        Connection free;
        synchronized (this) {
            free = --deliveries > 1 ? null : swap(null);
        }
        JdbcUtils.closeConnection(free);
    }

    public synchronized boolean isKept() {
        return kept != null;
    }

    /** Takes another connection in its place, so that the pool can retire the old one and reports no leak. */
    public void renew() {
        keep(borrow());
    }

    private void keep(Connection fresh) {
        Connection free;
        synchronized (this) {
            free = deliveries > 1 ? swap(fresh) : fresh;
        }
        JdbcUtils.closeConnection(free);
    }

    /** Returns the connection that was kept, unless its user will give that back. */
    private @Nullable Connection swap(@Nullable Connection next) {
        Connection old = kept;
        kept = next;
        return old == inUse ? null : old;
    }

    public <T> T use(boolean atomic, Function<Session, T> work) {
        Connection known;
        synchronized (this) {
            known = kept;
            inUse = known;
        }
        Connection connection = known != null ? known : borrow();
        boolean sound = false;
        try {
            T result = database.runAndCommit(connection, atomic, work);
            sound = true;
            return result;
        } catch (LostRace | InboxException e) {
            sound = Trouble.of(e).isBusy();
            throw e;
        } catch (SQLException e) {
            throw new InboxException(e);
        } finally {
            JdbcUtils.closeConnection(afterUse(connection, sound));
        }
    }

    private synchronized @Nullable Connection afterUse(Connection connection, boolean sound) {
        inUse = null;
        if (kept == null || kept == connection) {
            kept = sound && deliveries > 1 ? connection : null;
        }
        return kept == connection ? null : connection;
    }

    private Connection borrow() {
        Connection connection = null;
        try {
            connection = database.connect();
            if (database.pool().lazy()) {
                // Only this takes it out of the pool.
                connection.getMetaData();
            }
            return connection;
        } catch (SQLException e) {
            JdbcUtils.closeConnection(connection);
            throw new InboxException(e);
        }
    }
}
