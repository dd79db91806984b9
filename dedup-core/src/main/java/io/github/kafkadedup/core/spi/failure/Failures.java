package io.github.kafkadedup.core.spi.failure;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.spi.content.Text;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.transaction.TransactionException;

/** Describes exceptions for cases and logs, and looks through their causes. */
public final class Failures {
    private static final int MOST_CAUSES = 50;
    private static final int LONGEST_DESCRIPTION = 1000;

    private Failures() {}

    /** Returns the exception and its causes, outermost first. */
    public static List<Throwable> chain(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MOST_CAUSES)
                .toList();
    }

    public static <T> @Nullable T find(Throwable failure, Class<T> type) {
        return chain(failure).stream()
                .filter(type::isInstance)
                .map(type::cast)
                .findFirst()
                .orElse(null);
    }

    /** Describes a failure for a case: messages included, on one line of bounded length. */
    public static String describe(Throwable failure) {
        List<Throwable> chain = chain(failure);
        Throwable root = chain.get(chain.size() - 1);
        String hints = Text.line(String.join(" ", Hint.of(chain)), LONGEST_DESCRIPTION / 2);
        int room = LONGEST_DESCRIPTION - (hints.isEmpty() ? 0 : hints.length() + 2);
        String own = chain.size() == 1
                ? describe(root, room)
                : describe(failure, room / 2 - 12) + ", caused by " + describe(root, room / 2);
        return hints.isEmpty() ? own : own + (own.contains(":") ? ". " : ": ") + hints;
    }

    /** Not {@code toString}, which may be overridden: groups and the erasing of messages go by the first colon. */
    private static String describe(Throwable one, int length) {
        return Text.line(one.getClass().getName() + (one.getMessage() == null ? "" : ": " + one.getMessage()), length);
    }

    /** Describes a failure for a log: types and the place, but no message, since messages quote payloads. */
    public static String outline(Throwable failure) {
        List<Throwable> chain = chain(failure);
        String types = chain.stream()
                .map(cause -> cause.getClass().getName()
                        + (cause instanceof SQLException sql ? " (SQL state " + sql.getSQLState() + ")" : ""))
                .collect(joining(" < "));
        StackTraceElement[] stack = chain.get(chain.size() - 1).getStackTrace();
        return stack.length == 0 ? types : types + " at " + stack[0];
    }

    /**
     * Tells whether the failure proves that no call took effect. A database that cannot be reached also throws
     * {@code ConnectException}, perhaps after the call, so the search ends at a database's exception.
     */
    public static boolean provesNoEffect(Throwable failure, List<Class<? extends Throwable>> retryOn) {
        return chain(failure).stream()
                .takeWhile(cause -> !isFromDatabase(cause.getClass()))
                .anyMatch(cause -> retryOn.stream().anyMatch(type -> type.isInstance(cause)));
    }

    public static boolean isFromDatabase(Class<?> type) {
        return Stream.of(
                        SQLException.class, DataAccessException.class, TransactionException.class, InboxException.class)
                .anyMatch(database -> database.isAssignableFrom(type));
    }
}
