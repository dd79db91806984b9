package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.spi.content.Position;
import java.time.Instant;

/** Where a delivery comes from. */
public sealed interface Origin {
    /** A request or a direct call. Nothing of it is stored, so only its caller can bring it again. */
    record Caller() implements Origin {}

    /** A record that its source is delivering from this position. A retry topic's is not its first. */
    record Live(Position at) implements Origin {}

    /** A record that the worker has taken from a case of this version. */
    record Replayed(long caseId, int version, Instant opened) implements Origin {}
}
