package io.github.kafkadedup.core;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLWarning;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.postgresql.util.PSQLWarning;
import org.postgresql.util.ServerErrorMessage;
import org.springframework.util.ClassUtils;

/** What PostgreSQL's own driver offers beyond JDBC. Behind another driver the library does without. */
final class PostgresDriver {
    private static final boolean PRESENT =
            ClassUtils.isPresent("org.postgresql.core.BaseConnection", PostgresDriver.class.getClassLoader());

    private PostgresDriver() {}

    static boolean isBehind(Connection connection) throws SQLException {
        return PRESENT && connection.isWrapperFor(BaseConnection.class);
    }

    /** The driver knows this without a round trip. */
    static boolean hasAborted(Connection connection) throws SQLException {
        return connection.unwrap(BaseConnection.class).getTransactionState() != TransactionState.OPEN;
    }

    /** A plan that the server cached while the table was small would compare every row with the whole list. */
    static void planEachTime(PreparedStatement statement) throws SQLException {
        statement.unwrap(PGStatement.class).setPrepareThreshold(0);
    }

    /**
     * A commit that is cancelled while it waits for a synchronous standby succeeds, with a warning. A failover would
     * forget it. The warning is known by the server's routine, since its text may be in any language.
     */
    static void requireReplicated(@Nullable SQLWarning warnings) throws SQLException {
        for (SQLWarning each = warnings; PRESENT && each != null; each = each.getNextWarning()) {
            ServerErrorMessage message =
                    each instanceof PSQLWarning fromServer ? fromServer.getServerErrorMessage() : null;
            if (message != null && "SyncRepWaitForLSN".equals(message.getRoutine())) {
                throw new SQLException("The commit has not reached the synchronous standby", "08007");
            }
        }
    }
}
