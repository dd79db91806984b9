package io.github.kafkadedup.core;

/** Why a record is parked. */
public enum Reason {
    /** Its effect may or may not have happened. */
    UNKNOWN,
    /** It has had no effect: it keeps failing, or cannot be read. */
    FAILED,
    /** It waits behind an earlier case with the same topic and Kafka key. */
    HELD,
    /** Its key was already used for other content. */
    CONFLICT,
    /** It lacks the key that its scope asks for. */
    NO_KEY
}
