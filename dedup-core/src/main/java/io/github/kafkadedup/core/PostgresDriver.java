package io.github.kafkadedup.core;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import org.postgresql.PGStatement;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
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
}
