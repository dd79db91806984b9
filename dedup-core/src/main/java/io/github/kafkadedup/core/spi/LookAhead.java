package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Outcome;

/** Delivers the records of one poll one by one, on one read of the inbox.  Closing it releases its locks. */
public interface LookAhead extends AutoCloseable {
    Outcome<Object> deliver(Operation operation, Work work);

    /** Tells whether the remaining records need a new look. */
    boolean isStale();

    @Override
    void close();
}
