/** Runs records side by side, those of each Kafka key in order, and knows how far each partition is settled. */
@NullMarked
package io.github.kafkadedup.kafka.internal.cluster;

import org.jspecify.annotations.NullMarked;
