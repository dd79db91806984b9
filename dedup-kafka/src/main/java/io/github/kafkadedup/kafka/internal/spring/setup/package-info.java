/** Finds the annotated methods at start-up, checks their containers, and puts the library into them. */
@NullMarked
package io.github.kafkadedup.kafka.internal.spring.setup;

import org.jspecify.annotations.NullMarked;
