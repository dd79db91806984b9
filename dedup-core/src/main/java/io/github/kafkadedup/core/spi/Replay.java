package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.content.Position;
import java.util.function.BiFunction;

/**
 * One run of a stored record, a case's or a postponed one, which an adapter decodes and hands back.
 *
 * @param run runs the decoded record, or asks its reconciler
 */
public record Replay(
        String scope, Position position, Original original, BiFunction<Operation, Work, Outcome<Object>> run) {}
