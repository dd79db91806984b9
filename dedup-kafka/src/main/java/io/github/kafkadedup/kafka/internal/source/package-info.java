/** Kafka as a scope's source, for any kind of consumer: the poll processor, retries, re-reading and the compensation topic. */
@NullMarked
package io.github.kafkadedup.kafka.internal.source;

import org.jspecify.annotations.NullMarked;
