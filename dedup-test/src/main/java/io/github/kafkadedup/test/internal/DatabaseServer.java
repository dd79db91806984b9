package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.SqlAccess;
import java.io.IOException;

/** A database server that a test has started. */
public interface DatabaseServer extends AutoCloseable {
    SqlAccess access();

    /** Ends every server process at once, so that the next start must recover from the log. */
    void crash() throws IOException;

    void restart();

    @Override
    void close();
}
