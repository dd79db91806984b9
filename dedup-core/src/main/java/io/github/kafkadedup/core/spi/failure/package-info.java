/** Describes exceptions for cases and logs. It is not for applications. */
@NullMarked
package io.github.kafkadedup.core.spi.failure;

import org.jspecify.annotations.NullMarked;
