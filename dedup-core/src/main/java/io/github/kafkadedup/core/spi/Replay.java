package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Case;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;

/** One run of a case's record, which an adapter decodes and hands back. */
public interface Replay {
    Case parked();

    Original original();

    /** Runs the decoded record, or asks its reconciler. */
    Outcome<Object> run(Operation decoded, Work work);
}
