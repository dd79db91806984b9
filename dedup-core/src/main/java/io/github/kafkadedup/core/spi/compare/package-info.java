/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.spi.compare;

import org.jspecify.annotations.NullMarked;
