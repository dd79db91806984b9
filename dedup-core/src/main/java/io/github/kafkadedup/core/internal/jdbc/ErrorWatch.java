package io.github.kafkadedup.core.internal.jdbc;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Sees all that is done on one connection, to know without asking the server that its transaction has not ended. That is
 * certain only after plain statements of which none has failed: a stored procedure can swallow a deadlock.
 */
final class ErrorWatch {
    private static final Pattern PLAIN =
            Pattern.compile("\\s*(INSERT|UPDATE|DELETE|SELECT|REPLACE|WITH)\\b", Pattern.CASE_INSENSITIVE);
    private static final Set<String> TAKE_SQL =
            Set.of("prepareStatement", "execute", "executeQuery", "executeUpdate", "executeLargeUpdate", "addBatch");
    private static final Set<String> OUT_OF_SIGHT =
            Set.of("unwrap", "getConnection", "prepareCall", "rollback", "setAutoCommit");

    private volatile boolean doubtful;

    boolean sawOnlySuccess() {
        return !doubtful;
    }

    Connection around(Connection connection) {
        return (Connection) around(Connection.class, connection);
    }

    private Object around(Class<?> type, Object target) {
        InvocationHandler handler = (self, method, arguments) -> {
            if (method.getName().equals("equals")) {
                return self == arguments[0];
            }
            if (mayEndUnseen(method, arguments)) {
                doubtful = true;
            }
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

    private static boolean mayEndUnseen(Method method, Object @Nullable [] arguments) {
        if (arguments != null && arguments[0] instanceof String sql && TAKE_SQL.contains(method.getName())) {
            return !PLAIN.matcher(sql).lookingAt() || sql.indexOf(';') >= 0;
        }
        // The transaction begins with auto-commit being switched off.
        return OUT_OF_SIGHT.contains(method.getName()) && (arguments == null || !Boolean.FALSE.equals(arguments[0]));
    }
}
