/** The adapter for a plain consumer. */
@NullMarked
package io.github.kafkadedup.kafka.internal.plain;

import org.jspecify.annotations.NullMarked;
