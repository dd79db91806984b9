/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.spi.threads;

import org.jspecify.annotations.NullMarked;
