/** Spring Cloud Stream's function consumers on the Kafka binder. Nothing else depends on that library. */
@NullMarked
package io.github.kafkadedup.stream.spi;

import org.jspecify.annotations.NullMarked;
