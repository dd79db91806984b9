/**
 * The engine. Applications use {@link io.github.kafkadedup.core.Deduplicator} and {@link
 * io.github.kafkadedup.core.Operator}; adapters drive an {@link io.github.kafkadedup.core.Engine}. The whole state
 * machine is in {@code DeliveryRules}.
 */
@NullMarked
package io.github.kafkadedup.core;

import org.jspecify.annotations.NullMarked;
