/**
 * Kafka in front of the engine: {@link io.github.kafkadedup.kafka.Deduplicated} for Spring listeners, and {@link
 * io.github.kafkadedup.kafka.DeduplicatedConsumer} for plain poll loops.
 */
@NullMarked
package io.github.kafkadedup.kafka;

import org.jspecify.annotations.NullMarked;
