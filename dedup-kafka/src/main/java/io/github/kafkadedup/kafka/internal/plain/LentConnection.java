package io.github.kafkadedup.kafka.internal.plain;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import javax.sql.DataSource;
import org.springframework.aop.support.AopUtils;
import org.springframework.jdbc.datasource.DataSourceUtils;

/** The transaction's connection as a handler gets it: closing it does nothing, and ending the transaction is refused. */
public final class LentConnection {
    private LentConnection() {}

    public static Connection ofTransaction(DataSource dataSource) {
        Connection connection = DataSourceUtils.getConnection(dataSource);
        InvocationHandler lender = (self, method, arguments) -> {
            String name = method.getName();
            if (name.equals("commit")
                    || name.equals("setAutoCommit")
                    || (name.equals("rollback") && arguments == null)) {
                throw new IllegalStateException(
                        "The handler's writes commit with the inbox, so it cannot call " + name + ". Return, or throw");
            }
            return name.equals("close") ? null : AopUtils.invokeJoinpointUsingReflection(connection, method, arguments);
        };
        return (Connection) Proxy.newProxyInstance(
                LentConnection.class.getClassLoader(), new Class<?>[] {Connection.class}, lender);
    }
}
