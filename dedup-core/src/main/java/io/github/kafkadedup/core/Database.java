package io.github.kafkadedup.core;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.util.function.SingletonSupplier;

/**
 * The library's own short transactions. They borrow a connection directly, so they neither join nor disturb a
 * transaction that Spring has bound to the thread, and they work whether or not the pool commits by itself.
 */
final class Database {
    private static final int TRIES = 5;
    private static final long DISTRUST_OF_CANCELS = Duration.ofMinutes(10).toNanos();

    private final DataSource dataSource;
    private final Dialect dialect;
    private final String product;
    private final Supplier<Boolean> commitsLazily = SingletonSupplier.of(this::readCommitsLazily);
    private volatile @Nullable Long cancelDroppedAt;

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

    /** Tells whether the server answers a commit before it is on disk, so that a crash could forget a claim. */
    boolean commitsLazily() {
        return commitsLazily.get();
    }

    private boolean readCommitsLazily() {
        return dialect == Dialect.POSTGRESQL
                && run(session -> session.query("SHOW synchronous_commit", (row, n) -> row.getString(1)))
                        .contains("off");
    }

    void noteDroppedCancelRequest() {
        cancelDroppedAt = System.nanoTime();
    }

    /**
     * Tells whether the server has to bound lock waits itself. Cutting the connection ends our wait but not the
     * server's, so each further try would leave one more backend behind.
     */
    boolean dropsCancelRequests() {
        Long dropped = cancelDroppedAt;
        return dropped != null && System.nanoTime() - dropped < DISTRUST_OF_CANCELS;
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
                return statements.apply(new Session(connection, this));
            }
            connection.setAutoCommit(false);
            T result;
            try {
                result = statements.apply(new Session(connection, this));
                connection.commit();
                if (dialect == Dialect.POSTGRESQL) {
                    PostgresDriver.requireReplicated(connection.getWarnings());
                }
            } catch (SQLException | RuntimeException | Error e) {
                try {
                    connection.rollback();
                    connection.setAutoCommit(autoCommit);
                } catch (SQLException connectionLost) {
                    // The first failure says why; this one says only that the connection is closed.
                    if (e instanceof SQLException || e instanceof InboxException) {
                        e.addSuppressed(connectionLost);
                    } else {
                        throw connectionLost;
                    }
                }
                throw e;
            }
            connection.setAutoCommit(autoCommit);
            return result;
        } catch (SQLException e) {
            throw new InboxException(e);
        }
    }
}
