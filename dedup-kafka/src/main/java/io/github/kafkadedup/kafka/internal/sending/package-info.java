/** Kafka as the outbox's destination: catching a send, writing it as bytes, and the relay's producer. */
@NullMarked
package io.github.kafkadedup.kafka.internal.sending;

import org.jspecify.annotations.NullMarked;
