/** Meters and health, for Spring Boot and for applications that wire them by hand. */
@NullMarked
package io.github.kafkadedup.core.metrics;

import org.jspecify.annotations.NullMarked;
