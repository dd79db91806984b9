package io.github.kafkadedup.test.internal;

/** Whether a database server waits for the disk at each commit. */
public enum Durability {
    /** Quick, for tests in which the server never crashes. */
    NONE,
    FSYNC
}
