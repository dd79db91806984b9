/** The adapter for Spring's listeners: a record's way from its container to the method. */
@NullMarked
package io.github.kafkadedup.kafka.internal.spring.listening;

import org.jspecify.annotations.NullMarked;
