package io.github.kafkadedup.core;

/** Where an operation stands, as its row in the inbox says. */
public enum State {
    /** An owner has the claim. */
    PROCESSING,
    /** Its effect exists, and copies are skipped. */
    SUCCEEDED,
    /** It is certain that the last attempt had no effect, so another may run. */
    FAILED,
    /** Nobody knows whether the last attempt took effect. */
    UNKNOWN,
    /** A person decided that it shall never run. */
    DISCARDED
}
