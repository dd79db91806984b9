package io.github.kafkadedup.core.spi;

/** Where a delivery comes from. */
public sealed interface Origin {
    /** A request or a direct call. Nothing of it is stored, so only its caller can bring it again. */
    record Caller() implements Origin {}

    /** A record that its source is delivering. */
    record Live() implements Origin {}

    /** A record that the worker has taken from a case of this version. */
    record Replayed(long caseId, int version) implements Origin {}
}
