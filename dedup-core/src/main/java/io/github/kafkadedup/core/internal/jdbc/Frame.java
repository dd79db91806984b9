package io.github.kafkadedup.core.internal.jdbc;

import org.jspecify.annotations.Nullable;

/**
 * What a statement needs of its session, for a dialect that sends settings along with it.
 *
 * @param role the one that the pool's connections had at start-up, or null where the database has no such thing
 * @param ofWork whether the transaction is the work's, which must find its own settings again
 * @param byKey whether it finds its rows by the primary key, whatever the table's size
 * @param lockSeconds how long the server itself lets it wait for a lock, or 0
 * @param commits whether it writes one row and commits. It then fails, and does not commit, if it writes none
 */
record Frame(@Nullable String role, boolean ofWork, boolean byKey, int lockSeconds, boolean commits) {}
