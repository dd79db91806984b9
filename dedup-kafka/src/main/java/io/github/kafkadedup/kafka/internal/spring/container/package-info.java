/** What the library reads of Spring Kafka's containers, and all its reflection. */
@NullMarked
package io.github.kafkadedup.kafka.internal.spring.container;

import org.jspecify.annotations.NullMarked;
