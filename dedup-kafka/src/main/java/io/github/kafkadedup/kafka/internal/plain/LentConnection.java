package io.github.kafkadedup.kafka.internal.plain;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import javax.sql.DataSource;
import org.springframework.aop.support.AopUtils;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The transaction's connection as a handler gets it: closing it does nothing, and ending the transaction is refused. */
public final class LentConnection {
    private LentConnection() {}

    public static Connection ofTransaction(DataSource dataSource) {
        // Asked for only when the handler uses it, which may be after an outside call.
        ConnectionHolder holder =
                (ConnectionHolder) requireNonNull(TransactionSynchronizationManager.getResource(dataSource));
        InvocationHandler lender = (self, method, arguments) -> {
            String name = method.getName();
            if (name.equals("commit")
                    || name.equals("setAutoCommit")
                    || (name.equals("rollback") && arguments == null)) {
                throw new IllegalStateException(
                        "The handler's writes commit with the inbox, so it cannot call " + name + ". Return, or throw");
            }
            return name.equals("close")
                    ? null
                    : AopUtils.invokeJoinpointUsingReflection(holder.getConnection(), method, arguments);
        };
        return (Connection) Proxy.newProxyInstance(
                LentConnection.class.getClassLoader(), new Class<?>[] {Connection.class}, lender);
    }
}
