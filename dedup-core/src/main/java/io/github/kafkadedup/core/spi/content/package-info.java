/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.spi.content;

import org.jspecify.annotations.NullMarked;
