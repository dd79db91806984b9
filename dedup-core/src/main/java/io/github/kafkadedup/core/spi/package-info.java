/** What adapters need of the engine. It may change in any release. */
@NullMarked
package io.github.kafkadedup.core.spi;

import org.jspecify.annotations.NullMarked;
