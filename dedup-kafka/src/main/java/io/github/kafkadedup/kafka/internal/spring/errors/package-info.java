/** Deferred and failed records in Spring's error handling. */
@NullMarked
package io.github.kafkadedup.kafka.internal.spring.errors;

import org.jspecify.annotations.NullMarked;
