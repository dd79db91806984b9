package io.github.kafkadedup.core.internal.jdbc;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Sees all that is done on one connection, to know without asking the server that its transaction has not ended. That is
 * certain only after plain statements of which none has failed: a stored procedure can swallow a deadlock. It also
 * knows whether the connection is fit for {@linkplain ConnectionReuse another transaction}.
 */
final class ErrorWatch {
    private static final Pattern PLAIN =
            Pattern.compile("\\s*(INSERT|UPDATE|DELETE|SELECT|REPLACE|WITH)\\b", Pattern.CASE_INSENSITIVE);
    private static final Set<String> TAKE_SQL =
            Set.of("prepareStatement", "execute", "executeQuery", "executeUpdate", "executeLargeUpdate", "addBatch");
    private static final Set<String> OUT_OF_SIGHT =
            Set.of("unwrap", "getConnection", "prepareCall", "rollback", "setAutoCommit");

    private volatile boolean doubtful;
    private volatile boolean settingChanged;
    private volatile boolean justCommitted;
    private volatile boolean ended;

    boolean sawOnlySuccess() {
        return !doubtful;
    }

    /**
     * Makes the connection and its statements seem closed to whoever has kept them, and tells whether a commit was the last
     * thing done, with nothing left for the pool to reset.
     */
    boolean end() {
        ended = true;
        return justCommitted && !doubtful && !settingChanged;
    }

    Connection around(Connection connection) {
        return (Connection) around(Connection.class, connection);
    }

    private Object around(Class<?> type, Object target) {
        InvocationHandler handler = (self, method, arguments) -> {
            if (method.getName().equals("equals")) {
                return self == arguments[0];
            }
            if (ended && method.getDeclaringClass() != Object.class) {
                return answerAsClosed(method);
            }
            note(type, method, arguments);
            try {
                Object result = method.invoke(target, arguments);
                Class<?> returned = method.getReturnType();
                boolean runsSql = Statement.class.isAssignableFrom(returned)
                        || returned == ResultSet.class
                        || returned == DatabaseMetaData.class;
                return result != null && runsSql ? around(returned, result) : result;
            } catch (InvocationTargetException e) {
                doubtful = true;
                throw e.getTargetException();
            }
        };
        return Proxy.newProxyInstance(ErrorWatch.class.getClassLoader(), new Class<?>[] {type}, handler);
    }

    private static @Nullable Object answerAsClosed(Method method) throws SQLException {
        return switch (method.getName()) {
            case "close" -> null;
            case "isClosed" -> true;
            default -> throw new SQLException("The transaction of this connection has ended", "08003");
        };
    }

    private void note(Class<?> type, Method method, Object @Nullable [] arguments) {
        if (mayEndUnseen(method, arguments)) {
            doubtful = true;
        }
        if (type == Connection.class && method.getName().startsWith("set")) {
            settingChanged = true;
        }
        justCommitted = method.getName().equals("commit");
    }

    private static boolean mayEndUnseen(Method method, Object @Nullable [] arguments) {
        if (arguments != null && arguments[0] instanceof String sql && TAKE_SQL.contains(method.getName())) {
            return !PLAIN.matcher(sql).lookingAt() || sql.indexOf(';') >= 0;
        }
        // The transaction begins with auto-commit being switched off.
        return OUT_OF_SIGHT.contains(method.getName()) && (arguments == null || !Boolean.FALSE.equals(arguments[0]));
    }
}
