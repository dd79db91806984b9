package io.github.kafkadedup.core.operator;

import java.util.List;

/**
 * What declaring a loss does, or would do. The application reads the records from the given time on again, and those
 * without a row share the fate of the open cases: they run, are asked about, or wait for a person.
 *
 * @param partitions those that the scope is known to read, as {@code topic/partition}
 * @param run the open cases that run again without a question
 * @param ask those that a reconciler is asked about first. A step that has none waits for a person
 * @param park those that wait for a person
 */
public record Recovery(List<String> partitions, long run, long ask, long park) {}
