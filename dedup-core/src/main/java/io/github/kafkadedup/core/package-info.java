/**
 * What applications call and hold. Begin with {@link io.github.kafkadedup.core.Deduplicator} to guard work, and with
 * {@link io.github.kafkadedup.core.Operator} to look at cases and decide them.
 */
@NullMarked
package io.github.kafkadedup.core;

import org.jspecify.annotations.NullMarked;
