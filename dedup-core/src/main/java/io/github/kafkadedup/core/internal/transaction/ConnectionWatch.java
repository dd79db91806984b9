package io.github.kafkadedup.core.internal.transaction;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;

/** Sees what the work does on its connection: its writes, its savepoints and rollbacks, and its settings. */
final class ConnectionWatch {
    private static final String LEADING = "(?is)(?:\\s|\\(|/\\*.*?\\*/|--[^\\n]*)*+";
    private static final Pattern READS = Pattern.compile(LEADING
            + "(?:SELECT|VALUES|TABLE|SHOW|SET|EXPLAIN|WITH(?!.*\\b(?:INSERT|(?<!FOR )UPDATE|DELETE|MERGE)\\b))\\b");
    private static final Pattern ROLLS_BACK = Pattern.compile(LEADING + "ROLLBACK(?!.*\\bTO\\b)");
    private static final Pattern COMMITS = Pattern.compile(LEADING + "(?:COMMIT|END)\\b");
    private static final Set<String> TAKE_SQL = Set.of("prepareStatement", "prepareCall", "addBatch");

    private volatile TransactionSynchronization savepoints = new TransactionSynchronization() {};
    private volatile Runnable beforeCommit = () -> {};
    private @Nullable Connection shown;
    private int writes;
    private volatile boolean rolledBack;
    private volatile boolean unfit;
    private volatile boolean justCommitted;
    private volatile boolean ended;

    /** Counts the statements that have run and were no plain queries. */
    int writes() {
        return writes;
    }

    boolean hasRolledBack() {
        return rolledBack;
    }

    void beforeCommit(Runnable action) {
        beforeCommit = action;
    }

    /** Spring tells only of the savepoints that it has set itself. */
    void showSavepointsTo(TransactionSynchronization listener) {
        savepoints = listener;
    }

    /**
     * Makes the connection and its statements seem closed to whoever has kept them, and tells whether a commit was the last
     * thing done, with nothing left for the pool to reset.
     */
    boolean end() {
        ended = true;
        return justCommitted && !unfit;
    }

    Connection around(Connection connection) {
        shown = (Connection) around(Connection.class, connection, "");
        return shown;
    }

    private Object around(Class<?> type, Object target, String prepared) {
        InvocationHandler handler = (self, method, arguments) -> {
            String name = method.getName();
            if (name.equals("equals")) {
                return self == arguments[0];
            }
            if (ended && method.getDeclaringClass() != Object.class) {
                return answerAsClosed(name);
            }
            if (name.equals("getConnection")) {
                return shown;
            }
            boolean runs = name.startsWith("execute");
            String sql = arguments != null && arguments[0] instanceof String text && (runs || TAKE_SQL.contains(name))
                    ? text
                    : prepared;
            if (runs) {
                writes += READS.matcher(sql).lookingAt() ? 0 : 1;
                rolledBack |= ROLLS_BACK.matcher(sql).lookingAt();
            }
            if (name.equals("commit") || (runs && COMMITS.matcher(sql).lookingAt())) {
                beforeCommit.run();
            }
            justCommitted = name.equals("commit");
            try {
                Object result = method.invoke(target, arguments);
                if (type == Connection.class) {
                    noteOnConnection(name, arguments, result);
                }
                return Statement.class.isAssignableFrom(method.getReturnType())
                        ? around(method.getReturnType(), result, sql)
                        : result;
            } catch (InvocationTargetException e) {
                unfit = true;
                throw e.getTargetException();
            }
        };
        return Proxy.newProxyInstance(ConnectionWatch.class.getClassLoader(), new Class<?>[] {type}, handler);
    }

    private void noteOnConnection(String method, Object @Nullable [] arguments, @Nullable Object result) {
        if (result instanceof Savepoint savepoint) {
            savepoints.savepoint(savepoint);
        } else if (method.equals("rollback") && arguments != null) {
            savepoints.savepointRollback(arguments[0]);
        } else if (method.equals("rollback")) {
            rolledBack = true;
        } else if (method.startsWith("set") || method.equals("unwrap")) {
            unfit = true;
        }
    }

    private static @Nullable Object answerAsClosed(String method) throws SQLException {
        return switch (method) {
            case "close" -> null;
            case "isClosed" -> true;
            default -> throw new SQLException("The transaction of this connection has ended", "08003");
        };
    }
}
