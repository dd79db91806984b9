package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;

/**
 * The library's own short transactions. They borrow a connection directly, so they neither join nor disturb a
 * transaction that Spring has bound to the thread, and they work whether or not the pool commits by itself.
 */
final class Database {
    private static final int TRIES = 5;

    private final DataSource dataSource;
    private final Dialect dialect;
    private final String product;

    Database(DataSource given) {
        dataSource = given instanceof TransactionAwareDataSourceProxy proxy
                ? requireNonNull(proxy.getTargetDataSource())
                : given;
        try (Connection connection = dataSource.getConnection()) {
            product = connection.getMetaData().getDatabaseProductName();
        } catch (SQLException e) {
            throw new InboxException(e);
        }
        dialect = Dialect.of(product);
    }

    DataSource dataSource() {
        return dataSource;
    }

    Dialect dialect() {
        return dialect;
    }

    String product() {
        return product;
    }

    /** Reads one thing that may not be there. */
    <T> @Nullable T find(Function<Session, @Nullable T> query) {
        return run(session -> Optional.ofNullable(query.apply(session))).orElse(null);
    }

    /** Runs statements that need not be atomic together. */
    <T> T run(Function<Session, T> statements) {
        return borrow(false, statements);
    }

    <T> T transaction(Function<Session, T> statements) {
        return borrow(true, statements);
    }

    void inTransaction(java.util.function.Consumer<Session> statements) {
        transaction(session -> {
            statements.accept(session);
            return true;
        });
    }

    /** Repeats a step that reads and then compares-and-sets, while it loses races or deadlocks. */
    static <T> T retrying(Supplier<T> step) {
        for (int tried = 1; ; tried++) {
            try {
                return step.get();
            } catch (LostRace | InboxException e) {
                if (tried == TRIES || !(e instanceof LostRace || Failures.isContention(e))) {
                    throw e;
                }
            }
        }
    }

    private <T> T borrow(boolean atomic, Function<Session, T> statements) {
        try (Connection connection = dataSource.getConnection()) {
            boolean autoCommit = connection.getAutoCommit();
            if (autoCommit && !atomic) {
                return statements.apply(new Session(connection, dialect));
            }
            connection.setAutoCommit(false);
            T result;
            try {
                result = statements.apply(new Session(connection, dialect));
                connection.commit();
            } catch (SQLException | RuntimeException | Error e) {
                connection.rollback();
                connection.setAutoCommit(autoCommit);
                throw e;
            }
            connection.setAutoCommit(autoCommit);
            return result;
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }
}
